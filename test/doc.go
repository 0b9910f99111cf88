// Package test holds the tests that meet the built command as a user does, in the lab: faults, flakes and installing.
// They are slow, and run only with PODPROOF_LIVE=1. See docs/verified.md.
package test

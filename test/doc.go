// Package test holds the tests that meet the built command as a user does, in the lab: faults, flakes and installing.
// They are slow, need the machine to themselves, and run only with PODPROOF_LIVE=1. See docs/reliability.md.
package test

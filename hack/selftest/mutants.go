package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// mutant is a fault of the lab driver, the case that must catch it, and what that case must then say.
type mutant struct {
	fault, caseID, message string
}

var mutants = []mutant{
	{"ignore-mount-group", "fsgroup/mount-group/applied", `observed "root: untouched; contents: untouched"`},
	{"root-only", "fsgroup/mount-group/applied", `observed "root: group changed, mode widened; contents: untouched"`},
	{"change-owner", "fsgroup/mount-group/applied", `observed "root: owner changed, group changed`},
	{"group-without-mode", "fsgroup/mount-group/applied", `observed "root: group changed; contents: group changed"`},
	{"follow-symlinks", "fsgroup/mount-group/symlink", `link alias: expected "0:2000", observed "0:1000"`},
	{"drop-setuid", "fsgroup/mount-group/setuid", `mode widened, setuid removed"`},
	{"skip-hidden", "fsgroup/mount-group/hidden-names", `file .hidden: expected "0:2000 0660", observed "0:1000 0600"`},
	{"chown-despite-none", "fsgroup/policy/none/fs-type/rwo", `expected "root: untouched; contents: untouched", observed "root: group changed`},
	{"strip-setgid", "fsgroup/on-root-mismatch/ignored/policy-none", `observed "root: setgid removed; contents: untouched"`},
	{"reset-root-group", "fsgroup/volume/csi-static/no-fs-group", `observed "root: group changed; contents: untouched"`},
	{"world-writable", "fsgroup/policy/file/no-fs-type/rwo", `observed "root: group changed, mode widened, opened to others`},
	{"ignore-mount-permissions", "fsgroup/mount-permissions/0755", `mode narrowed; contents: group changed, mode widened", observed "root: untouched`},
	{"lose-data", "fsgroup/second-mount/data-survives", `contents: lost"`},
}

func (m mutant) in(run *results.Run) (results.Case, error) {
	at := slices.IndexFunc(run.Cases, func(c results.Case) bool { return c.ID == m.caseID })
	if at < 0 {
		return results.Case{}, fmt.Errorf("the results lack %s", m.caseID)
	}
	return run.Cases[at], nil
}

// caught returns the case's reason, and an error unless the run failed in just the way named in advance.
func (m mutant) caught(run *results.Run, exitCode int) (string, error) {
	c, err := m.in(run)
	switch {
	case err != nil:
		return "", err
	case c.Verdict != results.Fail:
		return "", fmt.Errorf("the verdict is %s, not fail: %s", c.Verdict, c.Reason)
	case !strings.Contains(c.Reason, m.message):
		return "", fmt.Errorf("the case failed without saying %s: %s", m.message, c.Reason)
	case exitCode != 1:
		return "", fmt.Errorf("the case failed, but podproof exited with %d", exitCode)
	}
	return c.Reason, nil
}

// clean returns an error unless every case passed, those that are to catch a fault among them.
func clean(run *results.Run) error {
	for _, c := range run.Cases {
		// Not every kind node can run a pod in a user namespace, and no fault needs one.
		excused := c.Verdict == results.NotApplicable && strings.HasPrefix(c.ID, "fsgroup/user-namespace/")
		if c.Verdict != results.Pass && !excused {
			return fmt.Errorf("%s is %s: %s", c.ID, c.Verdict, c.Reason)
		}
	}
	for _, m := range mutants {
		if _, err := m.in(run); err != nil {
			return err
		}
	}
	return nil
}

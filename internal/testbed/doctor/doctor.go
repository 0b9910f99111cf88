// Package doctor checks that the machine can hold a run, and names the fix where it cannot.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/podproof/podproof/internal/testbed/engine"
)

// Needs describes the run that the machine is checked for.
type Needs struct {
	// Lab means that podproof builds its own images and runs them under its own Podman.
	Lab bool
	// EmulatedNode means that the lab may boot a node under QEMU.
	EmulatedNode bool
	// Files is the largest rung of the chown ladder.
	Files    int
	CacheDir string
}

// Status is how a check came out.
type Status string

// Only Failed stops a run.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Check is one finding. All but those that are OK have a Fix.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// machine is all that the checks read, so that tests can describe another one.
type machine struct {
	os, architecture string
	uid              int
	// root is put before each absolute path.
	root     string
	lookPath func(program string) (string, error)
	detect   func(context.Context) (engine.Engine, error)
	space    func(dir string) (space, error)
}

// Host checks this machine and changes nothing on it. For the lab it looks for Podman and never calls it.
func Host(ctx context.Context, needs Needs) []Check { return thisMachine().check(ctx, needs) }

// HasNFSClient reports whether this machine's kernel seems able to mount NFS.
func HasNFSClient() bool { return thisMachine().hasNFSClient() }

func thisMachine() machine {
	return machine{
		os: runtime.GOOS, architecture: runtime.GOARCH, uid: os.Geteuid(), root: "/",
		lookPath: exec.LookPath, detect: engine.Detect, space: spaceAt,
	}
}

func (m machine) check(ctx context.Context, needs Needs) []Check {
	if system := m.os + "/" + m.architecture; needs.Lab && system != "linux/amd64" {
		return []Check{{"system", Failed, "the lab runs only on Linux on amd64, and this is " + system, "use --images registry"}}
	}
	var checks []Check
	nodeDir := needs.CacheDir
	if needs.Lab {
		checks = m.lab(needs)
	} else {
		checks, nodeDir = m.engine(ctx)
	}
	checks = append(checks, m.cache(needs.CacheDir))
	checks = append(checks, m.room(needs, nodeDir)...)
	return append(checks, m.inotify(), m.nfsClient(needs))
}

// engine also returns where the nodes' files will be, if that is on this machine.
func (m machine) engine(ctx context.Context) (checks []Check, nodeDir string) {
	found, err := m.detect(ctx)
	if failure, ok := errors.AsType[*engine.Error](err); ok {
		return []Check{{"engine", Failed, failure.Problem, failure.Fix}}, ""
	}
	if err != nil {
		return []Check{{"engine", Failed, err.Error(), "run the check again"}}, ""
	}
	if m.os == "linux" && found.StorageDir != "" && !m.missing(found.StorageDir) {
		nodeDir = found.StorageDir
	}
	detail := fmt.Sprintf("%s %s on %s", found.Name, found.Version, found.Architecture)
	return []Check{{"engine", OK, detail, ""}, m.engineRights(found)}, nodeDir
}

func (m machine) engineRights(found engine.Engine) Check {
	if !found.Rootless {
		return Check{"rights", OK, found.Name + " runs containers as root", ""}
	}
	fix := "use an engine that runs as root: Docker's system service, or Podman under sudo"
	if m.os != "linux" && found.Name == engine.Podman {
		fix = "podman machine stop && podman machine set --rootful && podman machine start"
	}
	if m.os == "linux" && m.missing("/sys/fs/cgroup/cgroup.controllers") {
		return Check{"rights", Failed, found.Name + " is rootless, for which kind needs cgroup v2, and this host has v1", fix}
	}
	return Check{"rights", Warning, found.Name + " is rootless, so its nodes cannot mount NFS", fix}
}

// Rows has a row for each check and its fix below it, with tabs between the cells.
func Rows(checks []Check) (rows []string) {
	for _, check := range checks {
		rows = append(rows, fmt.Sprintf("%-7s\t%s\t%s", check.Status, check.Name, check.Detail))
		if check.Fix != "" {
			rows = append(rows, "\t\tfix: "+check.Fix)
		}
	}
	return rows
}

// Err names each failed check and its fix. It is nil when there are only warnings.
func Err(checks []Check) error {
	var failures strings.Builder
	for _, check := range checks {
		if check.Status == Failed {
			fmt.Fprintf(&failures, "\n  %s: %s\n    fix: %s", check.Name, check.Detail, check.Fix)
		}
	}
	if failures.Len() == 0 {
		return nil
	}
	return fmt.Errorf("this machine is not ready:%s", failures.String())
}

package test

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	. "github.com/onsi/gomega"
)

// hostProcess is a process of this machine. A lab's nodes share its kernel, so their processes are among them.
type hostProcess struct {
	pid  int
	line string
}

func (p hostProcess) path(below ...string) string {
	return filepath.Join(append([]string{"/proc", strconv.Itoa(p.pid)}, below...)...)
}

func hostProcesses() (all []hostProcess) {
	for _, entry := range must(os.ReadDir("/proc")) {
		pid, err := strconv.Atoi(entry.Name())
		// A kernel thread, or a process that has just ended, has no command line.
		if line, _ := os.ReadFile(hostProcess{pid: pid}.path("cmdline")); err == nil && len(line) > 0 {
			all = append(all, hostProcess{pid, strings.ReplaceAll(string(line), "\x00", " ")})
		}
	}
	return all
}

// startedBy reports whether one of the user's commands started the process on the host.
func (p hostProcess) startedBy(u *user) bool {
	environment, _ := os.ReadFile(p.path("environ"))
	return bytes.Contains(environment, []byte("TMPDIR="+u.tmp)) || bytes.Contains(environment, []byte("TMPDIR="+u.cacheDir))
}

// contained reports whether the process is in a lab or one of its nodes.
func (p hostProcess) contained() bool {
	network, err := os.Readlink(p.path("ns", "net"))
	return err == nil && network != must(os.Readlink("/proc/self/ns/net"))
}

func findProcess(matches func(hostProcess) bool) (hostProcess, bool) {
	all := hostProcesses()
	if at := slices.IndexFunc(all, matches); at >= 0 {
		return all[at], true
	}
	return hostProcess{}, false
}

// holdings lists all that a run could leave on the machine. A tap or a bridge lasts only as long as its namespace.
func (u *user) holdings() (held []string) {
	for _, p := range hostProcesses() {
		if p.startedBy(u) || p.contained() {
			held = append(held, "process "+strconv.Itoa(p.pid)+" "+p.line)
		}
	}
	storage := filepath.Join(u.cacheDir, "lab", "podman", "storage")
	for _, mount := range must(mountinfo.GetMounts(nil)) {
		// `ip netns` and Podman each bind one folder onto itself, once and for all.
		if mount.Mountpoint != "/run/netns" && mount.Mountpoint != filepath.Join(storage, "overlay") {
			held = append(held, "mount "+mount.Mountpoint)
		}
	}
	for _, device := range must(net.Interfaces()) {
		held = append(held, "network device "+device.Name)
	}
	var containers []struct{ Names []string }
	if text, err := os.ReadFile(filepath.Join(storage, "overlay-containers", "containers.json")); err == nil {
		u.Expect(json.Unmarshal(text, &containers)).To(Succeed())
	}
	for _, container := range containers {
		held = append(held, "container "+strings.Join(container.Names, ","))
	}
	for _, pattern := range []string{
		"/run/netns/*", u.cacheDir + "/clusters/*", u.cacheDir + "/*/*.partial", storage + "/volumes/*/_data", u.tmp + "/*",
	} {
		held = append(held, must(filepath.Glob(pattern))...)
	}
	return held
}

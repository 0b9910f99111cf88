package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/moby/sys/atomicwriter"

	"github.com/podproof/podproof/internal/testbed/engine"
	"github.com/podproof/podproof/internal/testbed/process"
)

const (
	// kind attaches its nodes to the network of this name, and adopts one that exists.
	networkName = "kind"
	subnet      = "10.231.0.0/24"
	// Containers get the low addresses. The nth emulated worker takes its control plane's plus n times emulatedOffset.
	containerRange = "10.231.0.0/26"
	emulatedOffset = 64
	// Only a cluster with IPv6 gets these.
	subnet6, containerRange6 = "fd00:10:231::/64", "fd00:10:231::/122"

	// The syscall package has no name for RLIMIT_NPROC.
	rlimitNproc = 6
	// Daemons size their tables by this limit.
	mostOpenFiles = 1 << 20
)

// The real Podman, found before a sandbox's wrapper hides it.
var podmanPath = sync.OnceValues(func() (string, error) { return exec.LookPath(engine.Podman) })

// Sandbox is a network namespace with no uplink, and a private Podman that runs inside it.
// The host's own containers, routes and firewall are never touched.
type Sandbox struct {
	// Engine is the private Podman.
	Engine engine.Engine
	name   string
	dir    string
}

// Enter creates or rejoins the sandbox of the named cluster, whose state lives in dir.
// kind's library runs whatever `podman` is on PATH, so from here on that is the sandbox's, for the whole process.
func Enter(ctx context.Context, cacheDir, name, dir string) (*Sandbox, error) {
	s := &Sandbox{name: name, dir: dir}
	if _, err := os.Stat(s.namespace()); errors.Is(err, fs.ErrNotExist) {
		if err := process.Run(exec.CommandContext(ctx, "ip", "netns", "add", name)); err != nil {
			return nil, fmt.Errorf("create the lab's network namespace: %w", err)
		}
	}
	if err := s.ip(ctx, "link", "set", "lo", "up"); err != nil {
		return nil, err
	}
	if err := s.wrapPodman(filepath.Join(cacheDir, "lab", "podman")); err != nil {
		return nil, fmt.Errorf("configure the lab's Podman: %w", err)
	}
	var err error
	if s.Engine, err = engine.Open(ctx, engine.Podman); err != nil {
		return nil, err
	}
	return s, nil
}

// namespace is the path that nsenter takes.
func (s *Sandbox) namespace() string { return "/run/netns/" + s.name }

// Podman is the path of the command that runs the sandbox's Podman.
func (s *Sandbox) Podman() string { return filepath.Join(s.dir, "bin", engine.Podman) }

// Remove deletes the namespace. Remove the containers first.
func (s *Sandbox) Remove(ctx context.Context) error {
	others := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return dir == filepath.Dir(s.Podman()) })
	if err := os.Setenv("PATH", strings.Join(others, string(os.PathListSeparator))); err != nil {
		return err
	}
	if err := process.Run(exec.CommandContext(ctx, "ip", "netns", "delete", s.name)); err != nil {
		return fmt.Errorf("remove the lab's network namespace: %w", err)
	}
	return nil
}

func (s *Sandbox) ip(ctx context.Context, args ...string) error {
	return process.Run(exec.CommandContext(ctx, "ip", append([]string{"-netns", s.name}, args...)...))
}

// createNetwork makes kind's network without a name server: Podman keeps one for the whole host, not for each namespace.
func (s *Sandbox) createNetwork(ctx context.Context, withIPv6 bool) error {
	args := []string{"network", "create", "--disable-dns", "--subnet", subnet, "--ip-range", containerRange}
	if withIPv6 {
		args = append(args, "--subnet", subnet6, "--ip-range", containerRange6)
	}
	if _, err := s.Engine.Output(ctx, nil, append(args, networkName)...); err != nil {
		return fmt.Errorf("create the lab's network: %w", err)
	}
	return nil
}

// wrapPodman puts a podman on PATH that runs in the namespace. Its images live in home, which all sandboxes share.
func (s *Sandbox) wrapPodman(home string) error {
	podman, err := podmanPath()
	limits, limitsErr := currentLimits()
	if err := cmp.Or(err, limitsErr); err != nil {
		return err
	}
	run := fmt.Sprintf("/run/podproof/%.6x", sha256.Sum256([]byte(home)))
	bin := filepath.Dir(s.Podman())
	containers, storage := filepath.Join(s.dir, "containers.conf"), filepath.Join(s.dir, "storage.conf")
	// kind mounts /lib/modules, and Podman, unlike Docker, does not create a source that is missing.
	for _, dir := range []string{bin, filepath.Join(s.dir, "networks"), "/lib/modules"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	for path, content := range map[string]string{
		containers: fmt.Sprintf(embedded("containers.conf"), limits, run+"/libpod", filepath.Join(s.dir, "networks")),
		storage:    fmt.Sprintf("[storage]\ndriver = \"overlay\"\ngraphroot = %q\nrunroot = %q\n", filepath.Join(home, "storage"), run+"/storage"),
		s.Podman(): fmt.Sprintf("#!/bin/sh\nCONTAINERS_CONF=%s CONTAINERS_STORAGE_CONF=%s exec nsenter --net=%s %s \"$@\"\n",
			shellescape.Quote(containers), shellescape.Quote(storage), shellescape.Quote(s.namespace()), shellescape.Quote(podman)),
	} {
		// A full disk must not keep `cleanup` from entering.
		if present, err := os.ReadFile(path); err == nil && string(present) == content {
			continue
		}
		if err := atomicwriter.WriteFile(path, []byte(content), 0o700); err != nil {
			return err
		}
	}
	return os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// currentLimits keeps Podman from raising a limit, which fails without CAP_SYS_RESOURCE.
func currentLimits() (string, error) {
	var files, processes syscall.Rlimit
	// Podman lowers its own limit on processes to pid_max.
	text, readErr := os.ReadFile("/proc/sys/kernel/pid_max")
	pidMax, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err := cmp.Or(readErr, err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files), syscall.Getrlimit(rlimitNproc, &processes)); err != nil {
		return "", fmt.Errorf("read this process's limits: %w", err)
	}
	return fmt.Sprintf(`"nofile=%d:%[1]d", "nproc=%d:%[2]d"`, min(files.Max, mostOpenFiles), min(processes.Max, pidMax)), nil
}

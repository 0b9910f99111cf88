package hack_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podproof/podproof/internal/fakecommand"
)

const (
	podmanPackages = "podman netavark aardvark-dns runc catatonit iptables"
	labPackages    = podmanPackages + " mmdebstrap debian-archive-keyring iproute2 util-linux"
	allPackages    = labPackages + " qemu-system-x86 e2fsprogs"
	aptGet         = `[ "$1" = update ] || { shift 4; echo "$*" >"$PODPROOF_BOOTSTRAP_ROOT/installed"; }`
	user           = "echo 1000"
)

type byName = map[string]string

// setUp is a bare Debian machine, as root, with these changes. An empty script removes a command.
type setUp struct {
	images, args    string
	commands, files byName
}

func (s setUp) run(t *testing.T) (output, installed string, ok bool) {
	t.Helper()
	script, err := os.ReadFile("bootstrap.sh")
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	files := byName{
		"etc/os-release": "ID=debian", "my project/go.mod": "module x\n\ngo 1.26.0\n",
		"my project/hack/bootstrap.sh": string(script), "my project/bin/podproof": "#!/bin/sh\necho registry",
	}
	maps.Copy(files, s.files)
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	commands := byName{"go": "echo go1.26.8", "id": "echo 0", "uname": "echo Linux x86_64", "apt-get": aptGet}
	maps.Copy(commands, s.commands)
	maps.DeleteFunc(commands, func(_, script string) bool { return script == "" })
	command := exec.CommandContext(t.Context(), filepath.Join(root, "my project/hack/bootstrap.sh"), strings.Fields(s.args)...)
	command.Env = []string{"PATH=" + fakecommand.OnPath(t, commands), "PODPROOF_BOOTSTRAP_ROOT=" + root, "PODPROOF_IMAGES=" + s.images}
	said, err := command.CombinedOutput()
	packages, _ := os.ReadFile(filepath.Join(root, "installed")) // Absent if nothing was.
	return string(said), strings.TrimSpace(string(packages)), err == nil
}

func TestBootstrapInstalls(t *testing.T) {
	docker := byName{"docker": "exit 1"}
	for title, test := range map[string]struct {
		setUp
		want string
	}{
		"the lab":                  {setUp{images: "local"}, allPackages},
		"a flag over the variable": {setUp{images: "registry", args: "--suite dns --images local"}, allPackages},
		"a flag with a value":      {setUp{images: "local", args: "--images=registry dns", commands: docker}, ""},
		"no emulator":              {setUp{args: "--images=local --emulated-node off"}, labPackages},
		"native NFS":               {setUp{images: "local", files: byName{"proc/filesystems": "\text4\nnodev\tnfs4\n"}}, labPackages},
		"auto gives the lab":       {setUp{files: byName{"my project/bin/podproof": "#!/bin/sh\necho local"}}, allPackages},
		"auto gives the registry":  {setUp{}, podmanPackages},
		"auto takes a mirror":      {setUp{args: "--registry m.example", files: byName{"my project/bin/podproof": "#!/bin/sh\n[ \"$4\" = m.example ] && echo registry || echo local"}}, podmanPackages},
		"an engine is enough":      {setUp{commands: docker}, ""},
		"only what is missing":     {setUp{commands: byName{"runc": ":"}, files: byName{"usr/sbin/iptables": "", "usr/lib/podman/netavark": ""}}, "podman aardvark-dns catatonit"},
		"on Ubuntu's relatives":    {setUp{files: byName{"etc/os-release": "ID=pop\nID_LIKE=\"ubuntu debian\""}}, podmanPackages},
		"after a failed update":    {setUp{commands: byName{"apt-get": `[ "$1" != update ] || exit 100; ` + aptGet}}, podmanPackages},
		"nothing for --go-only":    {setUp{images: "local", args: "--go-only", commands: byName{"go": "echo go1.27rc1"}}, ""},
		"nothing for --help":       {setUp{images: "local", args: "--help"}, ""},
	} {
		t.Run(title, func(t *testing.T) {
			output, installed, ok := test.run(t)
			if !ok || installed != test.want || !strings.Contains(output, test.want) {
				t.Errorf("succeeded: %t; installed %q, want %q; said %q", ok, installed, test.want, output)
			}
		})
	}
}

func TestBootstrapStops(t *testing.T) {
	fedora := byName{"etc/os-release": "ID=fedora"}
	for title, test := range map[string]struct {
		setUp
		want string
	}{
		"no Go":             {setUp{commands: byName{"go": ""}}, "Go is not on PATH; install Go 1.26.0 or later"},
		"old Go":            {setUp{commands: byName{"go": "echo go1.19.8"}}, "go1.19.8 is too old"},
		"no toolchain":      {setUp{commands: byName{"go": "exit 1"}}, "install Go 1.26.0"},
		"a user's lab":      {setUp{images: "local", commands: byName{"id": user}}, "sudo apt-get install -y --no-install-recommends " + allPackages},
		"a user's engine":   {setUp{commands: byName{"id": user}}, "sudo apt-get install -y docker.io"},
		"Fedora":            {setUp{files: fedora, commands: byName{"dnf": "exit 1"}}, "sudo dnf install -y podman"},
		"the lab on Fedora": {setUp{images: "local", files: fedora}, "only on Debian and Ubuntu"},
		"macOS":             {setUp{files: byName{"etc/os-release": ""}, commands: byName{"uname": "echo Darwin"}}, "brew install podman"},
		"the lab on macOS":  {setUp{images: "local", commands: byName{"uname": "echo Darwin"}}, "only on Linux"},
		"the lab on Arm":    {setUp{images: "local", commands: byName{"uname": "echo Linux aarch64"}}, "on amd64"},
		"a failed install":  {setUp{commands: byName{"apt-get": "exit 100"}}, "this failed: apt-get install"},
		"a mistyped path":   {setUp{args: "--images lokal"}, `"lokal"; use auto, registry or local`},
	} {
		t.Run(title, func(t *testing.T) {
			output, installed, ok := test.run(t)
			if ok || installed != "" || !strings.Contains(output, test.want) {
				t.Errorf("succeeded: %t; installed %q; said %q, want %q", ok, installed, output, test.want)
			}
		})
	}
}

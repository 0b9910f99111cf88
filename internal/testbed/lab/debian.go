package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/podproof/podproof/internal/testbed/images"
	"github.com/podproof/podproof/internal/testbed/process"
)

const (
	debianSuite   = "trixie"
	debianVersion = "debian-13"
	debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
	extractOnly   = "--variant=extract"
)

// installed are mmdebstrap's options for a root file system whose packages are set up.
func installed(packages ...string) []string {
	return []string{
		"--variant=essential", "--include=" + strings.Join(packages, ","),
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*", "--dpkgopt=force-unsafe-io",
		// mmdebstrap copies these from the host.
		`--customize-hook=: >"$1/etc/resolv.conf"; : >"$1/etc/hostname"`,
	}
}

// extracted are mmdebstrap's options for packages that are only unpacked, which is much faster.
func extracted(packages ...string) []string {
	return []string{extractOnly, "--include=" + strings.Join(packages, ",")}
}

// debian builds a cache entry from the tree that mmdebstrap makes with the options. With --variant=extract, root is a
// folder that is not kept. Otherwise it is the entry's layer "root". finish may be nil.
func (l *Lab) debian(ctx context.Context, name string, inputs, options []string, finish func(dir, root string) (layers, error)) (string, error) {
	return l.build(ctx, name, slices.Concat([]string{debianSuite}, inputs, options), func(dir, root string) (layers, error) {
		if !slices.Contains(options, extractOnly) {
			root = layerIn(dir, "root")
		}
		args := slices.Concat([]string{"mmdebstrap", "--mode=root", "--keyring=" + debianKeyring}, options, []string{debianSuite, root})
		// The mirror is that of the host's apt configuration. Without one, mmdebstrap uses its default.
		mirrors, _ := process.Output(exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"))
		if mirror, _, _ := strings.Cut(mirrors, "\n"); mirror != "" {
			args = append(args, mirror)
		}
		if _, err := outputIn(dir, confined(ctx, args...)); err != nil || finish == nil {
			return nil, err
		}
		return finish(dir, root)
	})
}

func (l *Lab) buildNodeRoot(ctx context.Context) (string, error) {
	options := installed("systemd", "systemd-sysv", "dbus", "libseccomp2", "containernetworking-plugins",
		"nftables", "iptables", "conntrack", "iproute2", "kmod", "mount", "procps", "nfs-common", "netbase", "busybox-static")
	return l.debian(ctx, "node-root", nil, append(options, "--customize-hook="+embedded("quiet-units.sh")), nil)
}

// buildUserland makes the base of the pods' images, and from its BusyBox the shell image's only layer.
func (l *Lab) buildUserland(ctx context.Context) (string, error) {
	options := installed("nfs-ganesha", "nfs-ganesha-vfs", "netbase", "bind9-dnsutils", "bind9-host",
		"nftables", "conntrack", "etcd-server", "busybox-static", "catatonit", "mount", "e2fsprogs", "libinih1")
	passwd, group := embedded("shell/passwd"), embedded("shell/group")
	return l.debian(ctx, "userland", []string{passwd, group}, options, func(dir, root string) (layers, error) {
		unpack := exec.CommandContext(ctx, "tar", "-xf", root, "-C", dir, "--strip-components=3", "./usr/bin/busybox", "./usr/bin/catatonit")
		if err := process.Run(unpack); err != nil {
			return nil, err
		}
		// BusyBox is laid out as in its stock image, with the same users and groups: root is in wheel.
		shell := []images.File{
			program("/bin/busybox", dir, "busybox"),
			{Path: "/tmp", Mode: os.ModeDir | os.ModeSticky | 0o777},
			{Path: "/etc/passwd", Mode: 0o644, Content: []byte(passwd)},
			{Path: "/etc/group", Mode: 0o644, Content: []byte(group)},
			{Path: "/etc/nsswitch.conf", Mode: 0o644, Content: []byte("hosts: files dns\n")},
		}
		applets, err := process.Output(exec.CommandContext(ctx, filepath.Join(dir, "busybox"), "--list"))
		for applet := range strings.FieldsSeq(applets) {
			if applet != "busybox" {
				shell = append(shell, images.File{Path: "/bin/" + applet, Link: "busybox"})
			}
		}
		return layers{"shell": shell, "pause": {program("/pause", dir, "catatonit")}}, err
	})
}

// buildExtras makes the programs that the userland lacks: two whose packages would bring much else along,
// and two DNS clients that Alpine has and Debian has not.
func (l *Lab) buildExtras(ctx context.Context) (string, error) {
	options := extracted("base-files", "musl-tools", "binutils", "libc6-dev", "libc-ares-dev", "nginx", "xfsprogs")
	return l.debian(ctx, "extras", []string{embedded("getent.c"), embedded("ahost.c")}, options, func(_, root string) (layers, error) {
		compile := func(name string, flags ...string) error {
			gcc := exec.CommandContext(ctx, "chroot", append([]string{root, "/usr/bin/x86_64-linux-gnu-gcc", "-O2", "-o", name, "-xc", "-"}, flags...)...)
			gcc.Env, gcc.Stdin = []string{"PATH=/usr/bin", "TMPDIR=/"}, strings.NewReader(embedded(name+".c"))
			return process.Run(gcc)
		}
		return layers{
			"musl":   {program("/usr/bin/getent", root, "getent"), program("/lib/ld-musl-x86_64.so.1", root, "usr/lib/x86_64-linux-musl/libc.so")},
			"c-ares": {program("/usr/bin/ahost", root, "ahost")},
			"nginx":  {program("/usr/sbin/nginx", root, "usr/sbin/nginx")},
			"xfs":    {program("/usr/sbin/mkfs.xfs", root, "usr/sbin/mkfs.xfs")},
		}, errors.Join(compile("getent", "-specs", "/usr/lib/x86_64-linux-musl/musl-gcc.specs"), compile("ahost", "-l:libcares.a"))
	})
}

// fetchKernel gets Debian's kernel for virtual machines, which has the NFS client that the host's lacks.
func (l *Lab) fetchKernel(ctx context.Context) (string, error) {
	return l.debian(ctx, "kernel", nil, extracted("base-files", "linux-image-cloud-"+Architecture), func(dir, root string) (layers, error) {
		boot, err := os.ReadDir(filepath.Join(root, "usr/lib/modules"))
		if err != nil || len(boot) != 1 {
			return nil, errors.Join(errors.New("the package does not hold exactly one kernel"), err)
		}
		return nil, errors.Join(
			os.Rename(filepath.Join(root, "boot", "vmlinuz-"+boot[0].Name()), filepath.Join(dir, "vmlinuz")),
			process.Run(exec.CommandContext(ctx, "tar", "-cf", layerIn(dir, "modules"), "-C", root, "usr/lib/modules")))
	})
}

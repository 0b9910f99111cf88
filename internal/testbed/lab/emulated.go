package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/testbed/process"
)

// Join tells the emulated worker how to enter the cluster.
type Join struct {
	NodeName string
	// Index tells a cluster's emulated workers apart. It is 0 or 1.
	Index                   int
	ControlPlane            netip.Addr
	Endpoint, Token, CAHash string
	DNSSearch               string
}

func (j Join) tap() string { return "emulated" + strconv.Itoa(j.Index) }

// RunWorker runs a worker under QEMU until ctx ends or the machine stops. Its logs go to logDir.
// Its disk is never written, and it does not outlive podproof.
func (s *Sandbox) RunWorker(ctx context.Context, machine Machine, join Join, logDir string) error {
	bridge, err := s.Engine.Output(ctx, nil, "network", "inspect", "--format", "{{.NetworkInterface}}", networkName)
	if err != nil {
		return fmt.Errorf("find the lab's bridge: %w", err)
	}
	// An earlier run on a kept cluster has left the tap.
	if s.ip(ctx, "link", "show", join.tap()) != nil {
		if err := s.ip(ctx, "tuntap", "add", join.tap(), "mode", "tap"); err != nil {
			return fmt.Errorf("create the emulated node's network device: %w", err)
		}
	}
	if err := s.ip(ctx, "link", "set", join.tap(), "master", bridge, "up"); err != nil {
		return fmt.Errorf("connect the emulated node: %w", err)
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // parseCPU says what is missing.
	cpu, err := parseCPU(string(cpuinfo))
	if err != nil {
		return err
	}
	qemu := exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + s.namespace(), "qemu-system-x86_64"},
		qemuArguments(machine, join, logDir, cpu)...)...)
	// QEMU keeps the disk's changes in a file there, which it unlinks at once.
	qemu.Env = append(os.Environ(), "TMPDIR="+s.dir)
	return process.Run(qemu)
}

func qemuArguments(machine Machine, join Join, logDir string, cpu hostCPU) []string {
	address := join.ControlPlane.As4()
	address[3] += byte(emulatedOffset * (join.Index + 1))
	kernelLine := strings.Join([]string{
		"console=ttyS0 quiet panic=-1 net.ifnames=0 systemd.wants=join.service",
		// Emulation makes the mitigations costly, and the kernel would otherwise pick the slow hpet.
		"mitigations=off tsc=reliable clocksource=tsc apparmor=0 selinux=0 audit=0 init_on_alloc=0 nokaslr",
		// So it does every switch of thread, which Go's short sleeps, idle threads and collections cause by the thousand.
		"highres=off preempt=none systemd.setenv=GOMAXPROCS=1 systemd.setenv=GOGC=400 systemd.setenv=GODEBUG=asyncpreemptoff=1",
		// These spare it work that a machine which is thrown away has no use for.
		"norandmaps randomize_kstack_offset=off hardened_usercopy=off lsm=capability psi=0 nowatchdog transparent_hugepage=never cgroup_favordynmods=1",
		// The guest reads the host's counter. Left to measure its rate on a busy host, it has run 20 times too fast.
		"no_timer_check tsc_early_khz=" + strconv.Itoa(cpu.counterKHz),
		// The kernel patches its own code as it boots, by way of a breakpoint. With two threads, QEMU 7.2 can go on running
		// the breakpoint after it has been replaced, and the kernel panics. So the second CPU waits for the join script.
		"maxcpus=1",
		"podproof.name=" + join.NodeName,
		"podproof.address=" + netip.AddrFrom4(address).String(),
		"podproof.control-plane=" + join.ControlPlane.String(),
		"podproof.endpoint=" + join.Endpoint,
		"podproof.token=" + join.Token,
		"podproof.ca-hash=" + join.CAHash,
		"podproof.search=" + join.DNSSearch,
		"podproof.mark=" + cluster.EmulatedKey,
	}, " ")
	escape := strings.NewReplacer(",", ",,").Replace
	var args []string
	if cpu.virtualises {
		args = append(args, "-accel", "kvm")
	}
	return append(args,
		"-accel", "tcg,thread=multi", "-cpu", "Nehalem", "-smp", "2", "-m", "4G",
		"-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", machine.kernel, "-initrd", machine.initramfs, "-append", kernelLine,
		"-drive", "if=virtio,format=raw,snapshot=on,cache=unsafe,file="+escape(machine.disk),
		"-netdev", "tap,id=lab,script=no,downscript=no,ifname="+join.tap(),
		"-device", fmt.Sprintf("virtio-net-pci,netdev=lab,romfile=,mac=52:54:00:00:00:%02x", address[3]),
		"-device", "virtio-rng-pci",
		"-chardev", "file,id=console,path="+escape(filepath.Join(logDir, join.NodeName+"-console.log")), "-serial", "chardev:console",
		"-chardev", "file,id=kubelet,path="+escape(filepath.Join(logDir, join.NodeName+"-kubelet.log")),
		"-device", "virtio-serial-pci", "-device", "virtconsole,chardev=kubelet",
	)
}

type hostCPU struct {
	// virtualises goes by the CPU's flags, because some virtual machines have a /dev/kvm that cannot run anything.
	virtualises bool
	// counterKHz is the rate of the time stamp counter.
	counterKHz int
}

func parseCPU(cpuinfo string) (hostCPU, error) {
	match := regexp.MustCompile(`(?m)^bogomips\s*: (\d+)\.(\d\d)$`).FindStringSubmatch(cpuinfo)
	if match == nil {
		return hostCPU{}, errors.New("/proc/cpuinfo gives no bogomips, which the emulated node's clock is set from")
	}
	hundredths, err := strconv.Atoi(match[1] + match[2])
	// On x86 the figure is twice the counter's rate in MHz.
	return hostCPU{regexp.MustCompile(`(?m)^flags.* (vmx|svm)\b`).MatchString(cpuinfo), hundredths * 10 / 2}, err
}

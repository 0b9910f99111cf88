package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/cluster"
)

// inotifyLimits are shared by all nodes. The advised values are kind's. The kernel sizes the watches
// by memory, from 8192 up, and a run takes far fewer.
var inotifyLimits = []struct {
	name           string
	least, advised int
}{{"max_user_instances", cluster.UsualInotifyInstances, 512}, {"max_user_watches", 8192, 524288}}

const kernelIsInVM = "not checked, because the nodes use the kernel of the engine's VM"

// read returns nothing for a file that cannot be read: to a check, that is a file that says nothing.
func (m machine) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(m.root, path))
	return strings.TrimSpace(string(text))
}

func (m machine) inotify() Check {
	if m.os != "linux" {
		return Check{"inotify", OK, kernelIsInVM, ""}
	}
	var current, raised []string
	for _, limit := range inotifyLimits {
		value, err := strconv.Atoi(m.read("/proc/sys/fs/inotify/" + limit.name))
		if err != nil {
			return Check{"inotify", Warning, "cannot read " + limit.name, "check it with `sysctl fs.inotify`"}
		}
		current = append(current, fmt.Sprintf("%s is %d", limit.name, value))
		if value < limit.least {
			raised = append(raised, fmt.Sprintf("fs.inotify.%s=%d", limit.name, limit.advised))
		}
	}
	detail := strings.Join(current, ", ")
	if len(raised) == 0 {
		return Check{"inotify", OK, detail, ""}
	}
	return Check{"inotify", Warning, detail + "; with several nodes, pods may fail with \"too many open files\"", "sudo sysctl " + strings.Join(raised, " ")}
}

// hasNFSClient counts a module that is not yet loaded, since the first mount loads it.
func (m machine) hasNFSClient() bool {
	modules := m.read("/lib/modules/" + m.read("/proc/sys/kernel/osrelease") + "/modules.dep")
	return slices.Contains(strings.Fields(m.read("/proc/filesystems")), "nfs4") || strings.Contains(modules, "/nfsv4.ko")
}

// nfsClient is a hint and never fails: the run decides by a mount from the node.
func (m machine) nfsClient(needs Needs) Check {
	const name, absent = "nfs client", "the kernel seems to have no NFS client"
	const modprobe = "install the kernel's modules and run `sudo modprobe nfsv4`"
	switch {
	case m.os != "linux":
		return Check{name, OK, kernelIsInVM, ""}
	case m.hasNFSClient():
		return Check{name, OK, "the kernel has one; the run confirms it by a mount from the node", ""}
	case needs.Lab && needs.EmulatedNode:
		return Check{name, OK, absent + ", so an emulated node will take the NFS cases", ""}
	case needs.Lab:
		return Check{name, Warning, absent + ", so NFS cases would be not-run", modprobe + ", or leave out --emulated-node=off"}
	default:
		return Check{name, Warning, absent + ", so NFS cases would be not-run", modprobe + ", or use --images local, which can emulate a node"}
	}
}

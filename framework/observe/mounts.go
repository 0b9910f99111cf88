package observe

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// Mount is one line of a container's mount table.
type Mount struct {
	// Root is the directory of the file system that the mount shows.
	Root, Type string
	// Options are those of the mount, and then those of its file system, but for any that holds a path.
	Options string
}

// csiTarget is where the kubelet asks a CSI driver to publish a volume, or to stage one.
var csiTarget = regexp.MustCompile(`/kubernetes\.io~csi/[^/]+/mount(/|$)|/kubernetes\.io/csi/.+/globalmount(/|$)`)

// IsBare reports whether the mount shows the kubelet's own directory, on which the driver should have mounted the volume.
func (m Mount) IsBare() bool { return csiTarget.MatchString(m.Root) }

// Mounts returns the container's mounts by their paths.
func (sh Shell) Mounts(ctx context.Context) (map[string]Mount, error) {
	output, err := sh(ctx, []string{"cat", "/proc/self/mountinfo"})
	mounts := map[string]Mount{}
	for line := range strings.Lines(output.Stdout) {
		// proc_pid_mountinfo(5) has the format. A source may be empty, and a later mount hides an earlier one.
		own, shared, _ := strings.Cut(line, " - ")
		if mount, system := strings.Fields(own), strings.Fields(shared); len(mount) >= 6 && len(system) >= 2 {
			options := slices.Concat(strings.Split(mount[5], ","), strings.Split(system[len(system)-1], ",")[1:])
			// An overlay's options are paths of the host, which have no place in results that get published.
			options = slices.DeleteFunc(options, func(option string) bool { return strings.Contains(option, "/") })
			mounts[mount[4]] = Mount{Root: mount[3], Type: system[0], Options: strings.Join(options, ",")}
		}
	}
	return mounts, err
}

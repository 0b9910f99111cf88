package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/existing"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/testbed/images"
	"github.com/podproof/podproof/internal/testbed/install"
	"github.com/podproof/podproof/internal/testbed/lab"
)

// ImagePath says where a run's images come from.
type ImagePath string

const (
	ImagesAuto     ImagePath = "auto"
	ImagesRegistry ImagePath = "registry"
	ImagesLocal    ImagePath = "local"
)

// ImagesVariable sets the default image path.
const ImagesVariable = "PODPROOF_IMAGES"

// Emulation says whether a lab whose nodes cannot mount NFS gets an emulated worker. Empty is auto.
type Emulation string

const (
	EmulationAuto Emulation = "auto"
	EmulationOff  Emulation = "off"
	// EmulationWithServer also puts the NFS server there, so that server and client share a kernel.
	EmulationWithServer Emulation = "with-server"
)

// CSIDriver says what serves the CSI cases that either driver can. Empty is auto.
type CSIDriver string

const (
	// CSIDriverAuto is csi-driver-nfs where the nodes' own kernel mounts NFS, and otherwise the lab driver.
	CSIDriverAuto CSIDriver = "auto"
	// CSIDriverNFS insists on csi-driver-nfs, on an emulated node if need be.
	CSIDriverNFS CSIDriver = "csi-driver-nfs"
	CSIDriverLab CSIDriver = "lab"
)

// Options are the flags that say where cases run.
type Options struct {
	// Kubernetes is a minor version. If it is empty, the image path's default is used.
	Kubernetes string
	// Binaries is a folder of Kubernetes' programs for the lab to use instead.
	Binaries string
	// KindConfig is a profile's name or a file. If it is empty, the cases choose the profile.
	KindConfig string
	Images     ImagePath
	// Overrides holds a reference or an archive for some roles.
	Overrides map[cluster.Role]string
	// Registry is a prefix that takes the place of each stock image's registry.
	Registry  string
	Emulation Emulation
	CSIDriver CSIDriver
	// Existing, if set, is the cluster to use in place of a new one. Only its connection and its placing of pods are read.
	Existing *existing.Options
	// Subject is the driver under test, if there is one. Install puts it on podproof's own cluster.
	Subject  *storage.Subject
	Install  *install.Driver
	Timeouts cluster.Timeouts
	// Keep leaves the cluster standing. Reuse names one that was kept, and keeps it too.
	Keep  bool
	Reuse string
	// Fault is a deliberate fault of the lab driver.
	Fault string
	// Files is the most files that a case will create.
	Files    int
	CacheDir string
	// OutDir receives the results. Its logs folder, which the runner makes, receives the nodes' logs.
	OutDir   string
	Progress func(message string)
}

// LogDir is where a run's logs go.
func (o *Options) LogDir() string { return filepath.Join(o.OutDir, "logs") }

// OrDefault turns an empty path into the environment's choice, or auto.
func (p ImagePath) OrDefault() (ImagePath, error) {
	p = cmp.Or(p, ImagePath(os.Getenv(ImagesVariable)), ImagesAuto)
	if !slices.Contains([]ImagePath{ImagesAuto, ImagesRegistry, ImagesLocal}, p) {
		return "", fmt.Errorf("%s is %q; it must be one of auto, registry, local", ImagesVariable, p)
	}
	return p, nil
}

// Resolve turns auto into one of the two paths, and says why.
func (p ImagePath) Resolve(ctx context.Context) (ImagePath, string) {
	if p != ImagesAuto {
		return p, "as asked"
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != lab.Architecture {
		return ImagesRegistry, "the lab needs Linux on " + lab.Architecture
	}
	if err := images.Reachable(ctx); err != nil {
		return ImagesLocal, fmt.Sprintf("no registry is reachable (%v)", err)
	}
	return ImagesRegistry, "the registry answers"
}

// ResolveWith is Resolve for a run that may name a mirror. Whoever has one may well not reach Docker Hub, which auto goes by.
func (p ImagePath) ResolveWith(ctx context.Context, mirror string) (ImagePath, string) {
	switch {
	case mirror == "":
		return p.Resolve(ctx)
	case p == ImagesLocal:
		return p, "as asked, so --registry has no effect"
	}
	return ImagesRegistry, "for the mirror given"
}

// choosePath settles the image path. A node image, or a folder of programs, is of use on one path only.
func (o *Options) choosePath(ctx context.Context) (err error) {
	_, nodeImage := o.Overrides[cluster.RoleNode]
	var why string
	switch {
	case nodeImage && o.Binaries != "", o.Kubernetes != "" && (nodeImage || o.Binaries != ""):
		return errors.New("--k8s, --k8s-binaries and --image node= each say which Kubernetes to run; give one of them")
	case nodeImage && o.Images == ImagesLocal:
		return errors.New("the lab builds its own node image; use --k8s-binaries, or --images registry with --image node=")
	case o.Binaries != "" && o.Images == ImagesRegistry:
		return errors.New("--k8s-binaries needs --images local; otherwise make an image with `kind build node-image`, and pass --image node=")
	case nodeImage:
		o.Images, why = ImagesRegistry, "for the node image given"
	case o.Binaries != "":
		o.Images, why = ImagesLocal, "for the programs given"
		// A kept cluster records the folder, and may be reused from another.
		o.Binaries, err = filepath.Abs(o.Binaries)
	default:
		o.Images, why = o.Images.ResolveWith(ctx, o.Registry)
	}
	o.Progress(fmt.Sprintf("images: %s, %s", o.Images, why))
	return err
}

// checkImages refuses a choice of driver that the run could not honour, and an image that it could not get. It fetches nothing.
func (o *Options) checkImages() error {
	_, given := o.Overrides[cluster.RoleNFSPlugin]
	switch {
	case o.CSIDriver == CSIDriverNFS && o.Fault != "":
		return errors.New("--lab-fault is a fault of the lab driver; leave out --csi-driver csi-driver-nfs")
	case o.CSIDriver == CSIDriverNFS && o.Images == ImagesLocal && !given:
		return errors.New("--csi-driver csi-driver-nfs: the lab cannot build that driver; pass --image nfsplugin=ARCHIVE")
	}
	for role, source := range o.Overrides {
		if err := images.CheckSource(source); err != nil {
			return fmt.Errorf("--image %s: %w", role, err)
		}
	}
	return nil
}

// labKubernetes is what the lab is to build its images of. The registry path has none.
func (o *Options) labKubernetes(ctx context.Context) (release lab.Kubernetes, err error) {
	switch {
	case o.Images != ImagesLocal:
	case o.Binaries == "":
		release, err = lab.Release(cmp.Or(o.Kubernetes, lab.DefaultMinor))
	default:
		if release, err = lab.Binaries(ctx, o.Binaries); err != nil {
			err = fmt.Errorf("--k8s-binaries: %w", err)
		}
	}
	return release, err
}

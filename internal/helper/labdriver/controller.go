package labdriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
)

func (*driver) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	can := func(kind csi.ControllerServiceCapability_RPC_Type) *csi.ControllerServiceCapability {
		return &csi.ControllerServiceCapability{Type: &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: kind}}}
	}
	return &csi.ControllerGetCapabilitiesResponse{Capabilities: []*csi.ControllerServiceCapability{
		can(csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME), can(csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER),
		can(csi.ControllerServiceCapability_RPC_CLONE_VOLUME),
	}}, nil
}

func (*driver) ValidateVolumeCapabilities(
	_ context.Context, request *csi.ValidateVolumeCapabilitiesRequest,
) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	if err := checkCapabilities(request.GetVolumeCapabilities()...); err != nil {
		return nil, invalid(err)
	}
	return &csi.ValidateVolumeCapabilitiesResponse{
		Confirmed: &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: request.GetVolumeCapabilities()},
	}, nil
}

func checkCapabilities(capabilities ...*csi.VolumeCapability) error {
	if len(capabilities) == 0 || slices.ContainsFunc(capabilities, func(c *csi.VolumeCapability) bool { return c.GetMount() == nil }) {
		return errors.New("a volume capability is required, and only file system volumes are served")
	}
	return nil
}

func (d *driver) CreateVolume(ctx context.Context, request *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	p, err := d.parseCreate(request)
	if err != nil {
		return nil, invalid(err)
	}
	source, err := cloneSource(request, p)
	if err != nil {
		return nil, invalid(err)
	}
	err = d.inShare(ctx, p, request.GetName(), request.GetVolumeCapabilities()[0].GetMount().GetMountFlags(), func(share string) error {
		dir := filepath.Join(share, p.subDir)
		// As csi-driver-nfs does, this leaves the mode to the umask.
		if err := os.MkdirAll(dir, fs.ModePerm); err != nil { //nolint:gosec // A volume's root is for any pod to read.
			return err
		}
		if source != "" {
			if err := clone(filepath.Join(share, source), dir, p.cloneResetsRoot); err != nil {
				return err
			}
		}
		return setMountPermissions(dir, p.mountPermissions)
	})
	attributes := maps.Clone(request.GetParameters())
	maps.DeleteFunc(attributes, func(key, _ string) bool { return strings.EqualFold(key, "subDir") })
	attributes["subDir"] = p.subDir
	return &csi.CreateVolumeResponse{Volume: &csi.Volume{VolumeId: p.volumeID(request.GetName()), VolumeContext: attributes, ContentSource: request.GetVolumeContentSource()}}, err
}

func (d *driver) parseCreate(request *csi.CreateVolumeRequest) (parameters, error) {
	p, err := d.parseParameters(request.GetParameters())
	p.subDir = cmp.Or(p.subDir, request.GetName())
	switch {
	case err != nil:
		return p, err
	case !isName(request.GetName()):
		return p, fmt.Errorf("%q cannot name a volume", request.GetName())
	case len(p.notForClass) > 0:
		return p, fmt.Errorf("a class may not hold the parameters %q", p.notForClass)
	case !isOwnDirectory(p.subDir):
		return p, fmt.Errorf("subDir %q is the whole share", p.subDir)
	}
	return p, checkCapabilities(request.GetVolumeCapabilities()...)
}

func (d *driver) DeleteVolume(ctx context.Context, request *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	if request.GetVolumeId() == "" {
		return nil, invalid(errors.New("a volume id is required"))
	}
	p, name, ours := parseVolumeID(request.GetVolumeId())
	// CSI counts a volume that does not exist as deleted.
	if !ours || p.onDelete == onDeleteRetain {
		return &csi.DeleteVolumeResponse{}, nil
	}
	return &csi.DeleteVolumeResponse{}, d.inShare(ctx, p, name, nil, func(share string) error {
		dir := filepath.Join(share, p.subDir)
		if p.onDelete != onDeleteArchive {
			return os.RemoveAll(dir)
		}
		if err := os.Rename(dir, filepath.Join(filepath.Dir(dir), "archived-"+filepath.Base(dir))); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// inShare mounts the whole share for the length of one call.
func (d *driver) inShare(ctx context.Context, p parameters, name string, options []string, use func(share string) error) error {
	target := filepath.Join(d.workingMountDir, name)
	p.subDir = ""
	return d.exclusively(target, func() error {
		_, err := d.mount(ctx, p, target, options)
		if err != nil {
			return err
		}
		// csi-driver-nfs gives the share's root the class's mountPermissions too.
		if err = setMountPermissions(target, p.mountPermissions); err == nil {
			err = use(target)
		}
		return errors.Join(err, d.mounter.unmount(target))
	})
}

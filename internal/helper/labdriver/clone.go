package labdriver

import (
	"archive/tar"
	"errors"
	"io/fs"
	"os"

	"github.com/container-storage-interface/spec/lib/go/csi"
)

// cloneSource returns the directory of the share that the new volume is to be a copy of, or none.
func cloneSource(request *csi.CreateVolumeRequest, p parameters) (string, error) {
	if request.GetVolumeContentSource() == nil {
		return "", nil
	}
	source, _, ours := parseVolumeID(request.GetVolumeContentSource().GetVolume().GetVolumeId())
	if !ours || source.server != p.server || source.share != p.share || source.subDir == p.subDir {
		return "", errors.New("a content source must be another volume of the same share")
	}
	return source.subDir, nil
}

// clone copies files, directories and symlinks with their owners and modes. With resetRoot, the root stays as it was made.
func clone(from, to string, resetRoot bool) error {
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// An earlier attempt may have left a part.
	if err := empty(to); err != nil {
		return err
	}
	if err := os.CopyFS(to, source.FS()); err != nil {
		return err
	}
	target, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer target.Close()
	return fs.WalkDir(source.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." && resetRoot {
			return err
		}
		info, err := source.Lstat(name)
		if err != nil {
			return err
		}
		// The standard library has no other way to a file's owner that builds on every system.
		owner, err := tar.FileInfoHeader(info, "")
		if err != nil {
			return err
		}
		if err := target.Lchown(name, owner.Uid, owner.Gid); err != nil || info.Mode().Type() == fs.ModeSymlink {
			return err
		}
		return target.Chmod(name, info.Mode()&modeBits)
	})
}

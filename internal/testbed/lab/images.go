package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/testbed/images"
)

// recipe is an image as a stack of cached layers.
type recipe struct {
	version    string
	entrypoint []string
	layers     []string
}

func (r recipe) assemble(role cluster.Role) (images.Image, error) {
	content, err := images.Assemble(nil, Architecture, r.entrypoint, r.layers...)
	if err != nil {
		return images.Image{}, fmt.Errorf("assemble the %s image: %w", role, err)
	}
	return images.New(role, "lab/"+r.version, content)
}

// Images returns the pods' images, and for a role that the lab cannot fill, the reason.
// The helper and nfsplugin roles are left to the caller.
func (l *Lab) Images() (images.Set, map[cluster.Role]string, error) {
	debian, shell := layerIn(l.userland, "root"), layerIn(l.userland, "shell")
	sidecar := func(program, version string) recipe {
		return recipe{program + ":" + version, []string{"/usr/local/bin/" + program}, []string{layerIn(l.tools, program)}}
	}
	set := images.Set{}
	for role, recipe := range map[cluster.Role]recipe{
		cluster.RoleShell:       {version: "busybox:" + debianVersion, layers: []string{shell}},
		cluster.RoleMusl:        {version: "musl:" + debianVersion, layers: []string{shell, layerIn(l.extras, "musl")}},
		cluster.RoleCAres:       {version: "c-ares:" + debianVersion, layers: []string{debian, layerIn(l.extras, "c-ares")}},
		cluster.RoleNginx:       {version: "nginx:" + debianVersion, layers: []string{debian, layerIn(l.extras, "nginx")}},
		cluster.RoleMkfs:        {version: "mkfs:" + debianVersion, layers: []string{debian, layerIn(l.extras, "xfs")}},
		cluster.RoleGlibc:       {version: "glibc:" + debianVersion, layers: []string{debian}},
		cluster.RoleBIND:        {version: "bind9-dnsutils:" + debianVersion, layers: []string{debian}},
		cluster.RoleNFSServer:   {version: "nfs-ganesha:" + debianVersion, layers: []string{debian}},
		cluster.RoleProvisioner: sidecar("csi-provisioner", provisionerVersion),
		cluster.RoleRegistrar:   sidecar("csi-node-driver-registrar", registrarVersion),
	} {
		image, err := recipe.assemble(role)
		if err != nil {
			return nil, nil, err
		}
		set[role] = image
	}
	return set, map[cluster.Role]string{cluster.RoleBusyBox128: "no package that the lab builds from holds BusyBox 1.28"}, nil
}

// Bastion makes the image of fixtures/bastion. It is apart from Build, because only the platform suite needs it.
func (l *Lab) Bastion(ctx context.Context) (images.Image, error) {
	dir, err := l.debian(ctx, "bastion", nil, installed("tinyproxy-bin", "nftables", "iproute2", "busybox-static"), nil)
	if err != nil {
		return images.Image{}, err
	}
	return recipe{version: "tinyproxy:" + debianVersion, layers: []string{layerIn(dir, "root")}}.assemble(cluster.RoleBastion)
}

// NodeImage returns the image that kind starts.
func (l *Lab) NodeImage(ctx context.Context) (images.Image, error) {
	stack, err := l.nodeLayers(ctx)
	if err != nil {
		return images.Image{}, err
	}
	return recipe{"node:" + l.release.tag(), []string{"/usr/local/lib/podproof/entrypoint"}, stack}.assemble(cluster.RoleNode)
}

func (l *Lab) nodeLayers(ctx context.Context) ([]string, error) {
	own, err := l.layerOfFiles(ctx, "node")
	return []string{layerIn(l.nodeRoot, "root"), layerIn(l.tools, "containerd"), layerIn(l.runc, "runc"), layerIn(l.kubernetes, "node"), own}, err
}

// layerOfFiles makes a layer of the tree under files/NAME, in which scripts are executable.
func (l *Lab) layerOfFiles(ctx context.Context, name string) (string, error) {
	var layer []images.File
	var inputs []string
	root := "files/" + name
	err := fs.WalkDir(files, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file := images.File{Path: strings.TrimPrefix(path, root), Mode: 0o644}
		if file.Content, err = files.ReadFile(path); bytes.HasPrefix(file.Content, []byte("#!")) {
			file.Mode = 0o755
		}
		layer, inputs = append(layer, file), append(inputs, file.Path, string(file.Content))
		return err
	})
	if err != nil {
		return "", err
	}
	dir, err := l.build(ctx, name+"-files", inputs, func(_, _ string) (layers, error) { return layers{name: layer}, nil })
	return layerIn(dir, name), err
}

// systemImages returns what kubeadm runs, under the names that it asks for: on every node, and on the control plane only.
func (l *Lab) systemImages() (everywhere, controlPlane []images.Image, err error) {
	debian := layerIn(l.userland, "root")
	etcd := debian
	if l.etcd != "" {
		etcd = layerIn(l.etcd, "etcd")
	}
	named := func(name string, entrypoint []string, layers ...string) images.Image {
		content, assembleErr := images.Assemble(nil, Architecture, entrypoint, layers...)
		err = errors.Join(err, assembleErr)
		return images.Image{Name: name, Content: content}
	}
	// conda-forge links these programs against glibc.
	kubernetes := func(program string) images.Image {
		return named("registry.k8s.io/"+program+":"+l.release.tag(), nil, debian, layerIn(l.kubernetes, program))
	}
	everywhere = []images.Image{
		named("localhost/podproof/pause:lab", []string{"/pause", "-P"}, layerIn(l.userland, "pause")),
		named(coreDNSRepository+":"+l.coreDNSVersion, []string{"/usr/local/bin/coredns"}, layerIn(l.coreDNS, "coredns")),
		kubernetes("kube-proxy"),
	}
	controlPlane = []images.Image{
		named("registry.k8s.io/etcd:"+l.release.etcdTag(), nil, etcd),
		kubernetes("kube-apiserver"), kubernetes("kube-controller-manager"), kubernetes("kube-scheduler"),
	}
	return everywhere, controlPlane, err
}

// systemArchives returns the folder that nodes import the system's images from when they boot.
func (l *Lab) systemArchives(ctx context.Context) (string, error) {
	everywhere, controlPlane, err := l.systemImages()
	if err != nil {
		return "", err
	}
	controlPlane = append(controlPlane, everywhere...)
	inputs, err := fingerprints(controlPlane)
	if err != nil {
		return "", err
	}
	return l.store.Get(ctx, "system-images-"+l.release.version, inputs, func(dir string) error {
		return errors.Join(
			saveArchive(filepath.Join(dir, "worker.tar"), everywhere),
			saveArchive(filepath.Join(dir, "control-plane.tar"), controlPlane))
	})
}

func fingerprints(list []images.Image) ([]string, error) {
	var prints []string
	for _, image := range list {
		digest, err := image.Content.Digest()
		if err != nil {
			return nil, fmt.Errorf("compute the digest of %s: %w", image.Name, err)
		}
		prints = append(prints, image.Name+"@"+digest.String())
	}
	return prints, nil
}

func saveArchive(path string, list []images.Image) error {
	archive := images.Archive(list...)
	defer archive.Close()
	return save(path, 0o644, archive)
}

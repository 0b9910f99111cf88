// Package lab builds every image of a run from packages, for machines with no container registry,
// and confines the cluster to a network namespace with no route out. It needs Linux on amd64, and root.
package lab

import (
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"

	"github.com/podproof/podproof/internal/testbed/images"

	"golang.org/x/sync/errgroup"

	"github.com/podproof/podproof/internal/testbed/cache"
)

// Architecture is the only CPU that the lab builds for.
const Architecture = "amd64"

//go:embed files
var files embed.FS

// Lab holds the cached parts that images are assembled from.
type Lab struct {
	store   cache.Store
	release Kubernetes
	// Each of these is a cache entry's folder.
	nodeRoot, userland, extras, kubernetes, etcd, tools, runc, coreDNS string
	// coreDNSVersion is the one that this Kubernetes' kubeadm installs.
	coreDNSVersion string
}

// Build makes the parts that the cache lacks. Only this, and the emulated node's kernel, needs a network.
func Build(ctx context.Context, cacheDir string, release Kubernetes, progress func(string)) (*Lab, error) {
	lab := &Lab{store: cache.Store{Dir: filepath.Join(cacheDir, "lab"), Progress: progress}, release: release}
	group, ctx := errgroup.WithContext(ctx)
	for dir, build := range map[*string]func(context.Context) (string, error){
		&lab.nodeRoot: lab.buildNodeRoot,
		&lab.userland: lab.buildUserland,
		&lab.extras:   lab.buildExtras,
		&lab.etcd:     lab.buildEtcd,
		&lab.tools:    lab.buildTools,
		&lab.runc:     lab.fetchRunc,
	} {
		group.Go(func() (err error) {
			*dir, err = build(ctx)
			return err
		})
	}
	group.Go(func() (err error) {
		if lab.kubernetes, err = lab.buildKubernetes(ctx); err == nil {
			lab.coreDNS, err = lab.buildCoreDNS(ctx)
		}
		return err
	})
	return lab, group.Wait()
}

// layers are the files of each layer, by its name.
type layers map[string][]images.File

// build gives the cache entry that holds the layers which prepare returns, and what else it leaves in dir.
// Their sources may lie in scratch, which is not kept.
func (l *Lab) build(ctx context.Context, name string, inputs []string, prepare func(dir, scratch string) (layers, error)) (string, error) {
	return l.store.Get(ctx, name, inputs, func(dir string) error {
		scratch := filepath.Join(dir, "scratch")
		if err := os.Mkdir(scratch, 0o755); err != nil {
			return err
		}
		made, err := prepare(dir, scratch)
		if err != nil {
			return err
		}
		for name, files := range made {
			err = errors.Join(err, images.WriteLayer(layerIn(dir, name), files...))
		}
		return errors.Join(err, os.RemoveAll(scratch))
	})
}

// program puts a file of the folder dir at a path in a layer.
func program(path, dir, name string) images.File {
	return images.File{Path: path, Mode: 0o755, Source: filepath.Join(dir, name)}
}

// programsIn lists programs in the folder bin as the files of a layer, under target.
func programsIn(bin, target string, names ...string) (files []images.File) {
	for _, name := range names {
		files = append(files, program(target+"/"+name, bin, name))
	}
	return files
}

// layerEach gives each program in bin a layer of its own, under /usr/local/bin.
func layerEach(bin string, names ...string) layers {
	made := layers{}
	for _, name := range names {
		made[name] = programsIn(bin, "/usr/local/bin", name)
	}
	return made
}

// embedded returns a file that is known to be embedded.
func embedded(name string) string {
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// layerIn is the path of the layer that a cache entry holds under the name.
func layerIn(dir, name string) string { return filepath.Join(dir, name+".tar") }

package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/testbed/engine"
	"github.com/podproof/podproof/internal/testbed/images"
	"github.com/podproof/podproof/internal/testbed/kindcluster"
	"github.com/podproof/podproof/internal/testbed/lab"
)

const concurrentPulls = 3

// runImages is every image of a run on kind.
type runImages struct {
	// engine is the one that they are for.
	engine  engine.Engine
	pods    images.Set
	missing map[cluster.Role]string
	// node has no Content when the engine is to pull it.
	node images.Image
	// lab is nil on the registry path.
	lab *lab.Lab
	// labNFSPlugin is true when the lab driver stands in for csi-driver-nfs.
	labNFSPlugin bool
}

// GetImages builds or pulls the images of the selected cases, and returns those that pods run.
func (k *Kind) GetImages(ctx context.Context) (_ images.Set, err error) {
	e := engine.Engine{Name: engine.Podman, Architecture: lab.Architecture}
	if k.options.Images != ImagesLocal {
		if e, err = engine.Detect(ctx); err != nil {
			return nil, err
		}
	}
	err = k.getImages(ctx, e, k.roles(e.Rootless))
	return k.images.pods, err
}

func (k *Kind) getImages(ctx context.Context, e engine.Engine, roles []cluster.Role) (err error) {
	k.images = runImages{engine: e, pods: images.Set{}, missing: map[cluster.Role]string{}}
	got := &k.images
	// The user's come first, so that a bad archive is refused before minutes of building.
	if err := k.loadOverrides(ctx, roles); err != nil {
		return err
	}
	lacking := slices.DeleteFunc(slices.Clone(roles), got.has)
	if k.options.Images == ImagesLocal {
		err = k.buildInLab(ctx, lacking)
	} else {
		err = k.pullStock(ctx, lacking)
	}
	if err == nil && !got.has(cluster.RoleHelper) && (got.labNFSPlugin || slices.Contains(roles, cluster.RoleHelper)) {
		got.pods[cluster.RoleHelper], err = images.Helper(ctx, got.pods[cluster.RoleShell], k.imageOptions())
	}
	if err != nil {
		return err
	}
	if got.labNFSPlugin {
		got.pods[cluster.RoleNFSPlugin] = got.pods[cluster.RoleHelper]
	}
	got.pods = got.pods.Only(roles)
	return nil
}

func (k *Kind) imageOptions() images.Options {
	return images.Options{CacheDir: k.options.CacheDir, Architecture: k.images.engine.Architecture, Progress: k.options.Progress}
}

// loadOverrides pulls no reference that the run does not need.
func (k *Kind) loadOverrides(ctx context.Context, roles []cluster.Role) (err error) {
	for role, source := range k.options.Overrides {
		if images.IsArchive(source) || slices.Contains(roles, role) {
			k.images.pods[role], err = images.Load(ctx, role, source, k.imageOptions())
		} else if role == cluster.RoleNode {
			k.images.pods[role] = images.Image{Name: cluster.QualifiedImage(source), Origin: source}
		}
		if errors.As(err, new(images.InputError)) {
			err = cluster.BadInput("%w", err)
		}
		if err != nil {
			return fmt.Errorf("--image %s: %w", role, err)
		}
	}
	k.images.node = k.images.pods[cluster.RoleNode]
	return nil
}

func (k *Kind) buildInLab(ctx context.Context, lacking []cluster.Role) (err error) {
	got, given := &k.images, k.images.pods
	got.labNFSPlugin = slices.Contains(lacking, cluster.RoleNFSPlugin)
	if got.lab, err = lab.Build(ctx, k.options.CacheDir, k.release, k.options.Progress); err != nil {
		return err
	}
	if got.pods, got.missing, err = got.lab.Images(); err != nil {
		return err
	}
	maps.Copy(got.pods, given)
	if got.node, err = got.lab.NodeImage(ctx); err == nil && slices.Contains(lacking, cluster.RoleBastion) {
		got.pods[cluster.RoleBastion], err = got.lab.Bastion(ctx)
	}
	return err
}

// pullStock also builds the images that no registry has.
func (k *Kind) pullStock(ctx context.Context, lacking []cluster.Role) error {
	o, got, stock := &k.options, &k.images, cluster.StockImages()
	if got.node.Name == "" {
		ref, err := images.StockNode(o.Kubernetes)
		if err != nil {
			return err
		}
		ref = cluster.RedirectImage(o.Registry, ref)
		got.node = images.Image{Name: ref, Origin: ref}
	}
	get := func(role cluster.Role) (images.Image, error) {
		switch {
		case stock[role] != "":
			return images.Load(ctx, role, cluster.RedirectImage(o.Registry, stock[role]), k.imageOptions())
		case o.Registry != "":
			return images.Image{}, errors.New("its build would reach past --registry, to Docker Hub and a package mirror")
		default:
			return images.Build(ctx, role, got.engine, k.imageOptions())
		}
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(concurrentPulls)
	for _, role := range lacking {
		if stock[role] == "" && !images.HasContainerfile(role) {
			continue
		}
		group.Go(func() error {
			image, err := get(role)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				got.pods[role] = image
			case role == cluster.RoleShell || ctx.Err() != nil:
				return err
			default:
				// Only the cases that need this image are lost, and each says why.
				got.missing[role] = err.Error()
				o.Progress(fmt.Sprintf("going on without the %s image: %v", role, err))
			}
			return nil
		})
	}
	return group.Wait()
}

// loadNodeImage gives the engine the node image, unless it has it.
func (k *Kind) loadNodeImage(ctx context.Context) error {
	e, node := k.dir.engine, k.images.node
	if _, err := e.Output(ctx, nil, "image", "inspect", node.Name); err == nil {
		return nil
	}
	if node.Content == nil {
		k.options.Progress("pulling " + node.Name)
		_, err := e.Output(ctx, nil, "pull", node.Name)
		return err
	}
	k.options.Progress("loading the node image into " + e.Name)
	archive := images.Archive(node)
	defer archive.Close()
	_, err := e.Output(ctx, archive, "load")
	return err
}

// aliasImages lets the nodes of a kept cluster run exported cases, with the run's own images and no registry.
func (k *Kind) aliasImages(ctx context.Context) error {
	return k.onEachNode(ctx, func(ctx context.Context, node kindcluster.Node) error {
		for role, alias := range images.ByHand() {
			if !k.images.has(role) {
				continue
			}
			if _, err := node.Output(ctx, nil, "ctr", "--namespace=k8s.io", "images", "tag", "--force", k.images.pods[role].Name, alias); err != nil {
				return fmt.Errorf("name the %s image for exported cases: %w", role, err)
			}
		}
		return nil
	})
}

func (r *runImages) has(role cluster.Role) bool {
	_, found := r.pods[role]
	return found
}

func (r *runImages) names() map[cluster.Role]string {
	names := map[cluster.Role]string{}
	for role, image := range r.pods {
		names[role] = image.Name
	}
	return names
}

func (r *runImages) origins() map[string]string {
	origins := map[string]string{string(cluster.RoleNode): r.node.Origin}
	for role, image := range r.pods {
		origins[string(role)] = image.Origin
	}
	return origins
}

// nfsDriver says in words what fills the nfsplugin role.
func (r *runImages) nfsDriver() string {
	if r.labNFSPlugin {
		return "podproof's lab driver stood in; csi-driver-nfs did not run"
	}
	version, _, _ := strings.Cut(r.pods[cluster.RoleNFSPlugin].Origin, "@")
	return version
}

// ListedImage is where the registry path gets one role's image.
type ListedImage struct {
	Role cluster.Role `json:"role"`
	// Reference is empty for an image that podproof builds.
	Reference string `json:"reference"`
	// Source is the stock image to copy, where a flag has changed Reference.
	Source string `json:"source,omitempty"`
}

// ListImages lists every role.
func (o *Options) ListImages() (listed []ListedImage, err error) {
	if err := images.CheckPrefix(o.Registry); err != nil {
		return nil, fmt.Errorf("--registry: %w", err)
	}
	stock := cluster.PulledImages("")
	stock[cluster.RoleNode], err = images.StockNode(o.Kubernetes)
	for _, role := range cluster.Roles() {
		image := ListedImage{Role: role, Reference: o.Overrides[role]}
		if image.Reference == "" && stock[role] != "" {
			image.Reference = cluster.RedirectImage(o.Registry, stock[role])
		}
		if image.Reference != stock[role] {
			image.Source = stock[role]
		}
		listed = append(listed, image)
	}
	return listed, err
}

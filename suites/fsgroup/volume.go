package fsgroup

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/ownership"
)

func (r *runner) createVolume(ctx context.Context, t *trial) error {
	if t.disruptive() && !r.Cluster.Owned() {
		return cluster.UnavailableError("podproof interrupts a kubelet only in a kind cluster of its own")
	}
	t.name, t.nodes = r.newName("volume"), []cluster.Node{r.Cluster.Node()}
	if t.Vendor != nil && t.Vendor.AsRoot {
		// A volume may cost money, so this comes first.
		if err := r.Cluster.Admits(ctx, cluster.IdlePod(r.namespace, r.newName("pod"), r.Cluster.Node(), r.image)); err != nil {
			return fmt.Errorf("the case needs a pod that runs as root: %w", err)
		}
	}
	if t.Volume.Storage == nil {
		t.source = t.Volume.builtinSource(t.name)
		return r.Cluster.Create(ctx, t.Volume.contentObjects(r.namespace, t.name, firstContent)...)
	}
	var err error
	if t.stored, err = r.Storage.Create(ctx, r.namespace, t.Volume.spec()); err != nil {
		return err
	}
	t.source, t.nodes = t.stored.Source, t.stored.Nodes
	if t.pointsOutside() {
		t.outside, err = r.Storage.CreateBeside(ctx, t.stored)
	}
	return err
}

// builtinSource returns a volume that the kubelet makes. Its ConfigMap and Secret have the name given.
func (v volume) builtinSource(name string) corev1.VolumeSource {
	object, mode := corev1.LocalObjectReference{Name: name}, apiMode(v.DefaultMode)
	switch v.Plugin {
	case ownership.ConfigMap:
		return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: object, DefaultMode: mode, Items: keyPaths(v.Items...)}}
	case ownership.Secret:
		return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, DefaultMode: mode, Items: keyPaths(v.Items...)}}
	case ownership.DownwardAPI:
		return corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{DefaultMode: mode, Items: labelFiles(v.Items...)}}
	case ownership.Projected:
		projected := &corev1.ProjectedVolumeSource{DefaultMode: mode}
		for _, it := range v.Items {
			projected.Sources = append(projected.Sources, it.projection(object))
		}
		return corev1.VolumeSource{Projected: projected}
	default:
		medium := corev1.StorageMediumDefault
		if v.InMemory {
			medium = corev1.StorageMediumMemory
		}
		return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}
	}
}

func (it item) projection(object corev1.LocalObjectReference) corev1.VolumeProjection {
	switch it.From {
	case ownership.ConfigMap:
		return corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: object, Items: keyPaths(it)}}
	case ownership.Secret:
		return corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: object, Items: keyPaths(it)}}
	case ownership.DownwardAPI:
		return corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: labelFiles(it)}}
	default:
		return corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: it.Path}}
	}
}

// keyPaths maps the object's one key to each item. It needs no mapping if the key is to appear as it is.
func keyPaths(items ...item) []corev1.KeyToPath {
	if len(items) == 1 && items[0].Path == contentKey && items[0].Mode == 0 {
		return nil
	}
	paths := make([]corev1.KeyToPath, len(items))
	for i, it := range items {
		paths[i] = corev1.KeyToPath{Key: contentKey, Path: it.Path, Mode: apiMode(it.Mode)}
	}
	return paths
}

func labelFiles(items ...item) []corev1.DownwardAPIVolumeFile {
	files := make([]corev1.DownwardAPIVolumeFile, len(items))
	for i, it := range items {
		files[i] = corev1.DownwardAPIVolumeFile{
			Path: it.Path, Mode: apiMode(it.Mode), FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + contentLabel + "']"},
		}
	}
	return files
}

func apiMode(mode ownership.Mode) *int32 {
	if mode == 0 {
		return nil
	}
	return new(int32(mode))
}

package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podproof/podproof/framework/results"
)

// Subject is the driver under test, and what the cluster cannot tell of it. Class alone is enough.
type Subject struct {
	// Class names an existing class. NewClass, if Class is empty, is one to create for the run.
	Class    string
	NewClass *storagev1.StorageClass
	// HandMade returns a CSI PV with this name. Without a class, every claim gets one.
	HandMade func(name string) *corev1.PersistentVolume
	// Scratch means that HandMade always gives the same volume, which may be written over.
	Scratch bool
	// Inline volumes that name no driver are the class's, or else HandMade's.
	Inline []corev1.CSIVolumeSource

	// AccessModes are those that a claim may ask for alone. If there are none, each is tried.
	AccessModes []corev1.PersistentVolumeAccessMode
	// ClaimModes are what an ordinary claim asks for. The default is ReadWriteOnce, or else the first of AccessModes.
	ClaimModes []corev1.PersistentVolumeAccessMode
	// Bytes is the size of a claim, 1 GiB by default. MaxBytes, if set, caps the ladder's.
	Bytes, MaxBytes int64

	// AppliesFSGroup is the vendor's word that volumes get the pod's fsGroup.
	AppliesFSGroup bool
	// MountGroup means that the driver has the node capability VOLUME_MOUNT_GROUP.
	MountGroup bool
	RootSquash bool
	// ServerOwnership means that the server picks owner, group and mode.
	ServerOwnership bool
	// SingleNode means that a volume never moves to another node.
	SingleNode bool

	// Offers is the vendor's word on each operation. Of one that it lacks, the cluster is asked: it cannot tell of Clone.
	Offers map[Operation]bool
	// SnapshotClass names an existing VolumeSnapshotClass. SnapshotParameters, if it is empty, are those of one to create.
	SnapshotClass      string
	SnapshotParameters map[string]string
	// ExpandsOnlyOnline means that a volume grows only while a pod mounts it.
	ExpandsOnlyOnline bool

	// MaxVolumes exist at once, and a pod mounts VolumesPerPod, at most. The defaults are 8 and 4.
	MaxVolumes, VolumesPerPod int
	// KeepFailed leaves the pod and the claim of a case that goes wrong.
	KeepFailed bool
}

const usualMaxVolumes, usualVolumesPerPod = 8, 4

// HasClass reports whether volumes can be provisioned.
func (s *Subject) HasClass() bool { return s.Class != "" || s.NewClass != nil }

// OrdinaryModes are ClaimModes or their default.
func (s *Subject) OrdinaryModes() []corev1.PersistentVolumeAccessMode {
	switch {
	case len(s.ClaimModes) > 0:
		return s.ClaimModes
	case len(s.AccessModes) == 0 || slices.Contains(s.AccessModes, corev1.ReadWriteOnce):
		return []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	default:
		return s.AccessModes[:1]
	}
}

func (s *Subject) bytes() int64 { return cmp.Or(s.Bytes, s.capped(defaultBytes)) }

func (s *Subject) capped(bytes int64) int64 { return min(bytes, cmp.Or(s.MaxBytes, bytes)) }

func (s *Subject) declared() []string {
	var words []string
	for _, trait := range []struct {
		has   bool
		words string
	}{
		{len(s.AccessModes) > 0, "access modes " + strings.Trim(fmt.Sprint(s.AccessModes), "[]")},
		{s.AppliesFSGroup, "fsGroup is applied"},
		{s.MountGroup, results.DeclaresMountGroup},
		{s.RootSquash, "root is squashed"},
		{s.ServerOwnership, results.DeclaresServerOwnership},
		{s.SingleNode, "volumes stay on one node"},
		{s.Offers[Clone], "clones"},
		{s.Offers[Snapshot], "snapshots"},
		{s.Offers[Expansion], "expansion"},
	} {
		if trait.has {
			words = append(words, trait.words)
		}
	}
	return words
}

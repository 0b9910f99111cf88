package driverfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/input/document"
)

const (
	schemaVersion = 1
	// namePlaceholder stands in a template for a name that is new to each volume.
	namePlaceholder = "{{name}}"
)

// ownKeys win over the e2e keys that say the same.
type ownKeys struct {
	SchemaVersion     int                                 `json:"schemaVersion"`
	Name              string                              `json:"name"`
	ClassName         string                              `json:"storageClass"`
	AccessModes       []corev1.PersistentVolumeAccessMode `json:"accessModes"`
	Size              size                                `json:"size"`
	MaxSize           size                                `json:"maxSize"`
	MountGroup        *bool                               `json:"mountGroup"`
	RootSquash        bool                                `json:"rootSquash"`
	ServerOwnership   bool                                `json:"serverOwnership"`
	Clone             *bool                               `json:"clone"`
	Snapshot          *bool                               `json:"snapshot"`
	SnapshotClassName string                              `json:"snapshotClass"`
	Expansion         *bool                               `json:"expansion"`
	OfflineExpansion  *bool                               `json:"offlineExpansion"`
	PersistentVolume  *corev1.PersistentVolume            `json:"persistentVolume"`
	Scratch           bool                                `json:"scratch"`
	Inline            []struct {
		Attributes map[string]string `json:"attributes"`
		FSType     string            `json:"fsType"`
		SecretName string            `json:"secretName"`
		Shared     bool              `json:"shared"`
		ReadOnly   bool              `json:"readOnly"`
	} `json:"inlineVolumes"`
	Timeout struct {
		PodStart     duration `json:"podStart"`
		PodDelete    duration `json:"podDelete"`
		Provision    duration `json:"provision"`
		VolumeDelete duration `json:"volumeDelete"`
	} `json:"timeouts"`
	KnownFailures []struct {
		ID     string `json:"id"`
		Reason string `json:"reason"`
	} `json:"knownFailures"`
}

func (k ownKeys) apply(d *Driver, top document.Place) error {
	if err := cmp.Or(
		checkName(top.Key("name"), k.Name), checkName(top.Key("storageClass"), k.ClassName),
		document.AccessModes(top.Key("accessModes"), k.AccessModes),
	); err != nil {
		return err
	}
	d.Name, d.Class = cmp.Or(k.Name, d.Name), cmp.Or(k.ClassName, d.Class)
	if len(k.AccessModes) > 0 {
		d.AccessModes, d.ClaimModes = k.AccessModes, nil
	}
	d.Bytes, d.MaxBytes = cmp.Or(int64(k.Size), d.Bytes), cmp.Or(int64(k.MaxSize), d.MaxBytes)
	if d.MaxBytes > 0 && d.Bytes > d.MaxBytes {
		at := top.Key("maxSize")
		if k.Size != 0 {
			at = top.Key("size")
		}
		return at.Errorf("makes the size of a claim, %s, larger than the largest, %s", size(d.Bytes), size(d.MaxBytes))
	}
	d.MountGroup, d.RootSquash, d.ServerOwnership = ptr.Deref(k.MountGroup, d.MountGroup), k.RootSquash, k.ServerOwnership
	for i, inline := range k.Inline {
		if err := checkName(top.Key("inlineVolumes").Item(i).Key("secretName"), inline.SecretName); err != nil {
			return err
		}
		source := corev1.CSIVolumeSource{VolumeAttributes: inline.Attributes, ReadOnly: &inline.ReadOnly}
		if inline.FSType != "" {
			source.FSType = &inline.FSType
		}
		if inline.SecretName != "" {
			source.NodePublishSecretRef = &corev1.LocalObjectReference{Name: inline.SecretName}
		}
		// The first one drops those of the e2e keys.
		d.Inline = append(d.Inline[:i], source)
	}
	d.Timeouts = cluster.Timeouts{
		PodStart:     cmp.Or(time.Duration(k.Timeout.PodStart), d.Timeouts.PodStart),
		PodDelete:    cmp.Or(time.Duration(k.Timeout.PodDelete), d.Timeouts.PodDelete),
		Provision:    cmp.Or(time.Duration(k.Timeout.Provision), d.Timeouts.Provision),
		VolumeDelete: cmp.Or(time.Duration(k.Timeout.VolumeDelete), d.Timeouts.VolumeDelete),
	}
	return cmp.Or(k.applyOperations(d, top), k.applyTemplate(d, top), k.applyKnownFailures(d, top.Key("knownFailures")))
}

func (k ownKeys) applyKnownFailures(d *Driver, list document.Place) error {
	for i, known := range k.KnownFailures {
		at, reason := list.Item(i), strings.Join(strings.Fields(known.Reason), " ")
		switch {
		case known.ID == "":
			return at.Errorf("needs the id of a case")
		case reason == "":
			return at.Errorf("needs a reason")
		}
		d.KnownFailures = append(d.KnownFailures, KnownFailure{ID: known.ID, Reason: reason, Place: at.Key("id").String()})
	}
	return nil
}

func (k ownKeys) applyTemplate(d *Driver, top document.Place) error {
	pv, at := k.PersistentVolume, top.Key("persistentVolume")
	switch {
	case pv == nil && k.Scratch:
		return top.Key("scratch").Errorf("means nothing without persistentVolume")
	case pv == nil:
		return nil
	}
	csi, csiAt := pv.Spec.CSI, at.Key("spec", "csi")
	if csi == nil || pv.Spec.PersistentVolumeSource != (corev1.PersistentVolumeSource{CSI: csi}) {
		return csiAt.Errorf("must be the template's one source")
	}
	csi.Driver = cmp.Or(csi.Driver, d.Name)
	unique := slices.ContainsFunc(append(slices.Collect(maps.Values(csi.VolumeAttributes)), csi.VolumeHandle),
		func(value string) bool { return strings.Contains(value, namePlaceholder) })
	switch {
	case csi.Driver == "":
		return csiAt.Key("driver").Errorf("is missing")
	case csi.VolumeHandle == "":
		return csiAt.Key("volumeHandle").Errorf("is missing")
	case !unique && !k.Scratch:
		return csiAt.Errorf("names one fixed volume, whose files the cases would overwrite; put %s in its volumeHandle or volumeAttributes, "+
			"or allow that with `scratch: true` beside persistentVolume", namePlaceholder)
	case pv.Spec.VolumeMode != nil && *pv.Spec.VolumeMode != corev1.PersistentVolumeFilesystem:
		return at.Key("spec", "volumeMode").Errorf("must be Filesystem, since fsGroup is about files")
	}
	// A template is often a copy of a live PV. And the driver must never delete storage that podproof did not ask it for.
	pv.Spec.ClaimRef, pv.Spec.PersistentVolumeReclaimPolicy = nil, corev1.PersistentVolumeReclaimRetain
	template := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Labels: pv.Labels, Annotations: pv.Annotations}, Spec: pv.Spec}
	d.HandMade, d.Scratch = func(name string) *corev1.PersistentVolume { return fillIn(template, name) }, !unique
	return cmp.Or(document.OneOfOrNone(at.Key("kind"), pv.Kind, "PersistentVolume"), document.AccessModes(at.Key("spec", "accessModes"), template.Spec.AccessModes))
}

func fillIn(template *corev1.PersistentVolume, name string) *corev1.PersistentVolume {
	pv := template.DeepCopy()
	pv.Name = name
	csi := pv.Spec.CSI
	csi.VolumeHandle = strings.ReplaceAll(csi.VolumeHandle, namePlaceholder, name)
	for key, value := range csi.VolumeAttributes {
		csi.VolumeAttributes[key] = strings.ReplaceAll(value, namePlaceholder, name)
	}
	return pv
}

package fsgroup

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// volumeKind is a type of volume. Either Storage makes it, or the kubelet does, from what build returns.
type volumeKind struct {
	name   string
	plugin ownership.Plugin
	stored storage.Kind
	// build is given the name of what the volume draws on: its ConfigMap and Secret, or its image.
	build func(v volume, name string) corev1.VolumeSource
}

var volumeKinds = []volumeKind{
	{name: "empty-dir", plugin: ownership.EmptyDir, build: emptyDirSource},
	{name: "config-map", plugin: ownership.ConfigMap, build: configMapSource},
	{name: "secret", plugin: ownership.Secret, build: secretSource},
	{name: "downward-api", plugin: ownership.DownwardAPI, build: downwardAPISource},
	{name: "projected", plugin: ownership.Projected, build: projectedSource},
	{name: "image", plugin: ownership.Image, build: imageSource},
	{name: "host-path", plugin: ownership.HostPath, stored: storage.HostPath},
	{name: "host-path-pv", plugin: ownership.HostPath, stored: storage.HostPathPV},
	{name: "host-path-class", plugin: ownership.HostPath, stored: storage.Class},
	{name: "nfs", plugin: ownership.NFS, stored: storage.NFS},
	{name: "nfs-pv", plugin: ownership.NFS, stored: storage.NFSPV},
	{name: "local", plugin: ownership.Local, stored: storage.Local},
	{name: "csi-dynamic", plugin: ownership.CSI, stored: storage.CSIDynamic},
	{name: "csi-static", plugin: ownership.CSI, stored: storage.CSIStatic},
	{name: "csi-inline", plugin: ownership.CSI, stored: storage.CSIInline},
	{name: classKind, stored: storage.UnderTest},
}

// classKind is a volume of the driver under test, whose plugin only the cluster knows.
const classKind = "class"

// volume is a case's volume. The fields from Driver on are those of storage.Spec.
type volume struct {
	// Kind names one of volumeKinds.
	Kind     string `json:"kind"`
	InMemory bool   `json:"inMemory,omitempty"`
	// Mode is an emptyDir's.
	Mode *fileMode `json:"mode,omitempty"`
	// DefaultMode is 0644 if nil. Without Items, the object's one key appears under its own name.
	DefaultMode *fileMode `json:"defaultMode,omitempty"`
	DefaultUser *int64    `json:"defaultUser,omitempty"`
	Items       []item    `json:"items,omitempty"`

	Driver           driver      `json:"driver,omitzero"`
	Ephemeral        bool        `json:"ephemeral,omitempty"`
	AccessModes      accessModes `json:"accessModes,omitempty"`
	ClaimAccessModes accessModes `json:"claimAccessModes,omitempty"`
	FSType           string      `json:"fsType,omitempty"`
	MountPermissions *fileMode   `json:"mountPermissions,omitempty"`
	FileSystem       string      `json:"fileSystem,omitempty"`
	MountOptions     []string    `json:"mountOptions,omitempty"`
	Submount         bool        `json:"submount,omitempty"`
	ReadOnly         bool        `json:"readOnly,omitempty"`
	GIDAnnotation    string      `json:"gidAnnotation,omitempty"`
	RootSquash       bool        `json:"rootSquash,omitempty"`
	KubeletCreates   bool        `json:"kubeletCreates,omitempty"`
	Shared, HandMade bool        `json:"-"`
	Inline           int         `json:"-"`
}

type driver struct {
	Policy     storage.Policy  `json:"fsGroupPolicy,omitempty"`
	Backing    storage.Backing `json:"backing,omitempty"`
	MountGroup bool            `json:"mountGroup,omitempty"`
	Private    string          `json:"-"`
}

// item is one file of a volume that holds content.
type item struct {
	Path string    `json:"path"`
	Mode *fileMode `json:"mode,omitempty"`
	User *int64    `json:"user,omitempty"`
	// From is the source of an item of a projected volume.
	From ownership.Plugin `json:"from,omitempty"`
}

// These sources of an item have no volume of their own, and the kubelet treats all of them as it does a token.
const (
	fromToken       ownership.Plugin = "serviceAccountToken"
	fromTrustBundle ownership.Plugin = "clusterTrustBundle"
	fromCertificate ownership.Plugin = "podCertificate"
)

func (it item) isToken() bool {
	return it.From == fromToken || it.From == fromTrustBundle || it.From == fromCertificate
}

const contentKey = "key"

func (v volume) kind() volumeKind {
	if at := slices.IndexFunc(volumeKinds, func(k volumeKind) bool { return k.name == v.Kind }); at >= 0 {
		return volumeKinds[at]
	}
	return volumeKind{}
}

func (v volume) plugin() ownership.Plugin { return v.kind().plugin }
func (v volume) isStored() bool           { return v.kind().stored != "" }

func (v volume) options() ownership.MountOptions { return ownership.ReadMountOptions(v.MountOptions) }

// newTree is what a stored volume holds before any pod has had it.
func (v volume) newTree() ownership.Tree {
	tree := ownership.NewFileSystem(v.FileSystem)
	if v.Submount {
		tree[storage.Submount] = tree[ownership.Root]
	}
	return tree
}

// drawsOn reports whether the volume, or one of its items, has this source.
func (v volume) drawsOn(source ownership.Plugin) bool {
	return v.plugin() == source || slices.ContainsFunc(v.Items, func(it item) bool { return it.From == source })
}

func (v volume) withDefaults() volume {
	if v.plugin().HoldsContent() && len(v.Items) == 0 {
		v.Items = []item{{Path: contentKey}}
	}
	if v.plugin() == ownership.CSI {
		v.Driver.Policy = cmp.Or(v.Driver.Policy, storage.PolicyOmitted)
		v.Driver.Backing = either(v.Shared, storage.BackingNFS, cmp.Or(v.Driver.Backing, storage.BackingDirectory))
		if len(v.AccessModes) == 0 {
			v.AccessModes = either(v.kind().stored == storage.CSIInline, nil, accessModes{rwo})
		}
	}
	return v
}

// spec is zero for a volume that the kubelet makes.
func (v volume) spec() storage.Spec {
	spec := storage.Spec{
		Kind: v.kind().stored, Ephemeral: v.Ephemeral, AccessModes: v.AccessModes, ClaimAccessModes: v.ClaimAccessModes,
		Driver: storage.Driver{Policy: v.Driver.Policy, Backing: v.Driver.Backing, MountGroup: v.Driver.MountGroup, Private: v.Driver.Private},
		FSType: v.FSType, ReadOnly: v.ReadOnly, GIDAnnotation: v.GIDAnnotation, RootSquash: v.RootSquash,
		FileSystem: v.FileSystem, MountOptions: strings.Join(v.MountOptions, ","), Submount: v.Submount,
		KubeletCreates: v.KubeletCreates, Shared: v.Shared, HandMade: v.HandMade, Inline: v.Inline,
	}
	if v.MountPermissions != nil {
		spec.MountPermissions = v.MountPermissions.String()
	}
	if spec.Kind == storage.Class {
		spec.Class = "standard"
	}
	return spec
}

func emptyDirSource(v volume, _ string) corev1.VolumeSource {
	medium := either(v.InMemory, corev1.StorageMediumMemory, corev1.StorageMediumDefault)
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium, Mode: v.Mode.forAPI()}}
}

func imageSource(_ volume, reference string) corev1.VolumeSource {
	return corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: reference, PullPolicy: corev1.PullIfNotPresent}}
}

func configMapSource(v volume, name string) corev1.VolumeSource {
	object := corev1.LocalObjectReference{Name: name}
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: object, DefaultMode: v.DefaultMode.forAPI(), DefaultUser: v.DefaultUser, Items: keyPaths(v.Items...),
	}}
}

func secretSource(v volume, name string) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, DefaultMode: v.DefaultMode.forAPI(), DefaultUser: v.DefaultUser, Items: keyPaths(v.Items...)}}
}

func downwardAPISource(v volume, _ string) corev1.VolumeSource {
	return corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{DefaultMode: v.DefaultMode.forAPI(), DefaultUser: v.DefaultUser, Items: labelFiles(v.Items...)}}
}

func projectedSource(v volume, name string) corev1.VolumeSource {
	object, sources := corev1.LocalObjectReference{Name: name}, make([]corev1.VolumeProjection, len(v.Items))
	for i, it := range v.Items {
		switch it.From {
		case ownership.ConfigMap:
			sources[i].ConfigMap = &corev1.ConfigMapProjection{LocalObjectReference: object, Items: keyPaths(it)}
		case ownership.Secret:
			sources[i].Secret = &corev1.SecretProjection{LocalObjectReference: object, Items: keyPaths(it)}
		case ownership.DownwardAPI:
			sources[i].DownwardAPI = &corev1.DownwardAPIProjection{Items: labelFiles(it)}
		case fromTrustBundle:
			sources[i].ClusterTrustBundle = &corev1.ClusterTrustBundleProjection{Path: it.Path, User: it.User, SignerName: new(signerName), Optional: new(true)}
		case fromCertificate:
			sources[i].PodCertificate = &corev1.PodCertificateProjection{CredentialBundlePath: it.Path, User: it.User, SignerName: signerName, KeyType: "ED25519"}
		default:
			sources[i].ServiceAccountToken = &corev1.ServiceAccountTokenProjection{Path: it.Path, User: it.User}
		}
	}
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{DefaultMode: v.DefaultMode.forAPI(), DefaultUser: v.DefaultUser, Sources: sources}}
}

// keyPaths maps the object's one key to each item. It needs no mapping if the key is to appear as it is.
func keyPaths(items ...item) (paths []corev1.KeyToPath) {
	if len(items) == 1 && items[0].Path == contentKey && items[0].Mode == nil && items[0].User == nil {
		return nil
	}
	for _, it := range items {
		paths = append(paths, corev1.KeyToPath{Key: contentKey, Path: it.Path, Mode: it.Mode.forAPI(), User: it.User})
	}
	return paths
}

func labelFiles(items ...item) (files []corev1.DownwardAPIVolumeFile) {
	for _, it := range items {
		label := &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + contentLabel + "']"}
		files = append(files, corev1.DownwardAPIVolumeFile{Path: it.Path, Mode: it.Mode.forAPI(), User: it.User, FieldRef: label})
	}
	return files
}

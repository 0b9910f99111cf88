package explain

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/internal/explain/objects"
)

// binder foresees which PV a claim gets, as Kubernetes' own would choose.
type binder struct {
	set *objects.Set
	// claims are keyed by name alone, and reserved PVs by the name of their claim.
	claims   map[string][]*corev1.PersistentVolumeClaim
	reserved map[string][]*corev1.PersistentVolume
	// free PVs are keyed by class.
	free         map[string][]*corev1.PersistentVolume
	defaultClass *storagev1.StorageClass
}

func newBinder(set *objects.Set) binder {
	b := binder{
		set: set, claims: map[string][]*corev1.PersistentVolumeClaim{},
		reserved: map[string][]*corev1.PersistentVolume{}, free: map[string][]*corev1.PersistentVolume{},
	}
	taken := map[string]bool{}
	for _, claim := range set.Claims {
		b.claims[claim.Name], taken[claim.Spec.VolumeName] = append(b.claims[claim.Name], claim), true
	}
	for _, name := range slices.Sorted(maps.Keys(set.Volumes)) {
		switch pv := set.Volumes[name]; {
		case taken[name], pv.Status.Phase == corev1.VolumeReleased:
		case pv.Spec.ClaimRef != nil:
			b.reserved[pv.Spec.ClaimRef.Name] = append(b.reserved[pv.Spec.ClaimRef.Name], pv)
		default:
			class := cmp.Or(pv.Annotations[corev1.BetaStorageClassAnnotation], pv.Spec.StorageClassName)
			b.free[class] = append(b.free[class], pv)
		}
	}
	// Of several defaults the newest counts, and then the first by name.
	for _, name := range slices.Sorted(maps.Keys(set.Classes)) {
		class := set.Classes[name]
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if isDefault && (b.defaultClass == nil || b.defaultClass.CreationTimestamp.Before(&class.CreationTimestamp)) {
			b.defaultClass = class
		}
	}
	return b
}

// mayShare reports whether two objects can end up in one namespace. Charts name it in some files and not in others.
func mayShare(a, b string) bool { return a == b || a == "" || b == "" }

// claim is nil if there is none, or no way to tell which.
func (b binder) claim(key objects.Key) *corev1.PersistentVolumeClaim {
	if claim := b.set.Claims[key]; claim != nil || b.set.Live() {
		return claim
	}
	if key.Namespace != "" {
		return b.set.Claims[objects.Key{Name: key.Name}]
	}
	if namesakes := b.claims[key.Name]; len(namesakes) == 1 {
		return namesakes[0]
	}
	return b.set.Claims[objects.Key{Namespace: metav1.NamespaceDefault, Name: key.Name}]
}

func (b binder) reservedFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	for _, pv := range b.reserved[claim.Name] {
		// A template's name is not its claims'.
		if b.set.Claims[objects.KeyOf(claim)] == claim && mayShare(pv.Spec.ClaimRef.Namespace, claim.Namespace) {
			return pv
		}
	}
	return nil
}

// classOf gives the default class to a claim that names none. An empty name can be named too.
func (b binder) classOf(claim *corev1.PersistentVolumeClaim) (class string, named bool) {
	if class, named = claim.Annotations[corev1.BetaStorageClassAnnotation]; named {
		return class, true
	}
	if claim.Spec.StorageClassName == nil && b.defaultClass != nil {
		return b.defaultClass.Name, false
	}
	return ptr.Deref(claim.Spec.StorageClassName, ""), claim.Spec.StorageClassName != nil
}

// mostFitting bounds the PVs that are tried for one claim.
const mostFitting = 20

// fitting returns free PVs that the claim may get. Such a PV is taken before a new one is made.
func (b binder) fitting(claim *corev1.PersistentVolumeClaim, class string) []*corev1.PersistentVolume {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(claim.Spec.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return nil
	}
	mode := func(mode *corev1.PersistentVolumeMode) corev1.PersistentVolumeMode {
		return ptr.Deref(mode, corev1.PersistentVolumeFilesystem)
	}
	var fitting []*corev1.PersistentVolume
	for _, pv := range b.free[class] {
		lacksMode := slices.ContainsFunc(claim.Spec.AccessModes, func(wanted corev1.PersistentVolumeAccessMode) bool {
			return !slices.Contains(pv.Spec.AccessModes, wanted)
		})
		if !lacksMode && mode(pv.Spec.VolumeMode) == mode(claim.Spec.VolumeMode) && selector.Matches(labels.Set(pv.Labels)) &&
			pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0 {
			if fitting = append(fitting, pv); len(fitting) == mostFitting {
				break
			}
		}
	}
	return fitting
}

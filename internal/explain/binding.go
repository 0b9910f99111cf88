package explain

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	binding "k8s.io/component-helpers/storage/volume"

	"github.com/podproof/podproof/internal/explain/objects"
)

// mostFitting bounds the PVs that are tried for one claim.
const mostFitting = 20

// ofClaim gives the claim's PV, or else foresees it as Kubernetes would choose: a reserved one, a free one, a new one.
func (e *explainer) ofClaim(b backing, claim *corev1.PersistentVolumeClaim) (backings []backing) {
	if name := claim.Spec.VolumeName; name != "" {
		if pv := e.Volumes[name]; pv != nil {
			return []backing{b.ofPV(pv)}
		}
		b.directory = name
		return []backing{e.absent(b.through("PV %s", name), objects.Volume, name)}
	}
	class, named := binding.GetPersistentVolumeClaimClass(claim), binding.PersistentVolumeClaimHasClass(claim)
	if !named {
		class = e.defaultClass()
	}
	for _, pv := range e.unboundPVs {
		switch ref := pv.Spec.ClaimRef; {
		// A template's name is not its claims'. Charts name the namespace in some files and not in others.
		case ref != nil && b.claim != nil && ref.Name == claim.Name && (ref.Namespace == claim.Namespace || ref.Namespace == "" || claim.Namespace == ""):
			return []backing{b.ofPV(pv)}
		case ref == nil && len(backings) < mostFitting && binding.GetPersistentVolumeClass(pv) == class && fits(pv, claim):
			backings = append(backings, b.assuming("The claim is not bound yet, and gets PV %s, which fits it.", pv.Name).ofPV(pv))
		}
	}
	switch {
	case backings != nil:
		return backings
	case e.Classes[class] != nil:
		return []backing{e.ofClass(b.through("class %s", class), claim, e.Classes[class])}
	case class != "":
		return []backing{e.withoutClass(e.absent(b.through("class %s", class), objects.Class, class), claim, class)}
	case !named && !e.Whole(objects.Class):
		b = b.lacking("the default StorageClass", "the claim names no class, and the default StorageClass"+e.whyAbsent(objects.Class))
		return []backing{e.withoutClass(b, claim, "")}
	}
	return []backing{b.withoutPV("it has no class, and no known PersistentVolume fits it")}
}

// unboundPVs are those that a claim can still get, in the order of their names.
func unboundPVs(set *objects.Set) []*corev1.PersistentVolume {
	unbound := maps.Clone(set.Volumes)
	for _, claim := range set.Claims {
		delete(unbound, claim.Spec.VolumeName)
	}
	maps.DeleteFunc(unbound, func(_ string, pv *corev1.PersistentVolume) bool { return pv.Status.Phase == corev1.VolumeReleased })
	return slices.SortedFunc(maps.Values(unbound), func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
}

func fits(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(claim.Spec.Selector, &metav1.LabelSelector{}))
	return err == nil && selector.Matches(labels.Set(pv.Labels)) &&
		binding.CheckAccessModes(claim, pv) && !binding.CheckVolumeModeMismatches(&claim.Spec, &pv.Spec) &&
		pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0
}

// defaultClass is empty if there is none. Of several the newest counts, and then the first by name.
func (e *explainer) defaultClass() string {
	newest := &storagev1.StorageClass{}
	for _, name := range slices.Sorted(maps.Keys(e.Classes)) {
		class := e.Classes[name]
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if isDefault && (newest.Name == "" || newest.CreationTimestamp.Before(&class.CreationTimestamp)) {
			newest = class
		}
	}
	return newest.Name
}

package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/objects"
)

func TestOnlyAClusterShowsThatAnObjectDoesNotExist(t *testing.T) {
	g := gomega.NewWithT(t)
	server := apiWith(t, pending(usual+", nodeName: n1", ""), bound, csiPV(rwo, "fsType: ext4"), node("v1.34.3", ""))
	server.metrics = `storage_operation_duration_seconds_sum{operation_name="volume_apply_access_control",volume_plugin="kubernetes.io/csi:disk.csi.test"} 1260
storage_operation_duration_seconds_count{operation_name="volume_apply_access_control",volume_plugin="kubernetes.io/csi:disk.csi.test"} 2
`
	answer := server.explain(t, explain.Options{}, "shop", web0)
	g.Expect(brief(answer.Pods[0].Volumes[0])).To(gomega.Equal("walk csi-rwo"))
	g.Expect(answer.Pods[0].Volumes[0].Evidence).To(gomega.ConsistOf(gomega.HaveSuffix("2 finished walks in 21 min")))
	g.Expect(answer.Notes).To(gomega.BeEmpty())
	g.Expect(server.requests).To(gomega.HaveEach(gomega.HavePrefix("GET ")))
	g.Expect(server.requests).To(gomega.ContainElements("GET /api/v1/persistentvolumes/pv1", "GET /api/v1/nodes/n1", "GET /api/v1/namespaces/shop/pods"))
	g.Expect(server.requests).NotTo(gomega.ContainElement(gomega.BeElementOf("GET /api/v1/persistentvolumes", "GET /api/v1/nodes", "GET /api/v1/pods")))

	server.forbidden = []string{"CSIDriver", "Node"}
	answer = server.explain(t, explain.Options{}, "shop", web0)
	g.Expect(brief(answer.Pods[0].Volumes[0])).To(gomega.Equal("unknown missing-object CSIDriver disk.csi.test"))
	g.Expect(answer.Pods[0].Volumes[0].Why).To(gomega.ContainSubstring("not readable by this account"))
	g.Expect(answer.Notes).To(gomega.ConsistOf(gomega.MatchRegexp("was not read.* allow the account get on nodes/proxy"), gomega.HaveSuffix("may not read csidrivers, nodes")))

	server.forbidden = []string{"Pod"}
	_, err := server.read(t, "shop", web0)
	g.Expect(err).To(gomega.MatchError(gomega.HavePrefix("read pods: ")))
}

// crowd is a cluster with ten pods to a deployment and a claim of its own for each deployment.
// Every other deployment has an fsGroup.
func crowd(t testing.TB, pods int) *api {
	server := apiWith(t, fileDriver, node("v1.34.3", ""))
	add := func(kind string, object runtime.Object) { server.objects[kind] = append(server.objects[kind], object) }
	for i := range pods / 10 {
		name := fmt.Sprintf("app-%d", i)
		named := func(name, ownerKind, owner string) metav1.ObjectMeta {
			meta := metav1.ObjectMeta{Namespace: fmt.Sprintf("team-%d", i%20), Name: name, Labels: map[string]string{"app": name}}
			if owner != "" {
				meta.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: owner, Controller: new(true)}}
			}
			return meta
		}
		spec := corev1.PodSpec{
			Containers: []corev1.Container{{
				Name: "app", Image: "registry.test/app:1", Env: slices.Repeat([]corev1.EnvVar{{Name: "SETTING", Value: strings.Repeat("x", 60)}}, 20),
				VolumeMounts: []corev1.VolumeMount{{Name: "data"}, {Name: "token"}},
			}},
			Volumes: []corev1.Volume{
				{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}},
				{Name: "token", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}},
			},
		}
		if i%2 == 0 {
			spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000))}
		}
		template := corev1.PodTemplateSpec{Spec: spec}
		add("Deployment", &appsv1.Deployment{ObjectMeta: named(name, "", ""), Spec: appsv1.DeploymentSpec{Template: template}})
		add("ReplicaSet", &appsv1.ReplicaSet{ObjectMeta: named(name+"-1", "Deployment", name), Spec: appsv1.ReplicaSetSpec{Template: template}})
		add("PersistentVolumeClaim", &corev1.PersistentVolumeClaim{ObjectMeta: named(name, "", ""), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name}})
		add("PersistentVolume", &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.csi.test"}},
		}})
		spec.NodeName = "n1"
		for n := range 10 {
			p := &corev1.Pod{ObjectMeta: named(fmt.Sprintf("%s-1-%d", name, n), "ReplicaSet", name+"-1"), Spec: spec}
			if p.Status.Phase = corev1.PodRunning; n == 0 {
				p.Status.Phase = corev1.PodPending
			}
			add("Pod", p)
			add("Event", &corev1.Event{ObjectMeta: p.ObjectMeta, Reason: "Scheduled", InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: p.Name}})
		}
	}
	return server
}

func TestAllNamespacesListsEachKindOnceInPages(t *testing.T) {
	g, server := gomega.NewWithT(t), crowd(t, 10_000)
	answer := server.explain(t, explain.Options{ExposedOnly: true}, "")
	g.Expect(answer.Pods).To(gomega.HaveLen(500))
	g.Expect(answer.Pods).To(gomega.HaveEach(gomega.HaveField("Kind", objects.Deployment)))

	want, got := map[string]int{}, map[string]int{}
	for path, kind := range served {
		want["GET "+path] = max((len(server.objects[kind.Kind])+499)/500, 1)
	}
	for _, request := range server.requests {
		got[request]++
	}
	g.Expect(got).To(gomega.Equal(want))
	g.Expect(got["GET /api/v1/pods"]).To(gomega.Equal(20))
}

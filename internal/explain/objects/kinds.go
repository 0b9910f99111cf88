package objects

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podproof/podproof/framework/input/document"
)

// Kind is a kind of object that bears on volumes or DNS. That of a custom workload is its own.
type Kind string

// The kinds.
const (
	Pod                   Kind = "Pod"
	Deployment            Kind = "Deployment"
	StatefulSet           Kind = "StatefulSet"
	DaemonSet             Kind = "DaemonSet"
	ReplicaSet            Kind = "ReplicaSet"
	ReplicationController Kind = "ReplicationController"
	Job                   Kind = "Job"
	CronJob               Kind = "CronJob"
	Claim                 Kind = "PersistentVolumeClaim"
	Volume                Kind = "PersistentVolume"
	Class                 Kind = "StorageClass"
	Driver                Kind = "CSIDriver"
	Node                  Kind = "Node"
	Event                 Kind = "Event"
	Service               Kind = "Service"
)

// kindInfo says where a kind is found in the API and in files.
type kindInfo struct {
	kind Kind
	// group is empty for the core group. Every kind is read at v1.
	group      string
	namespaced bool
	// short is kubectl's abbreviation.
	short string
	// specPath leads to the pod's spec. It is empty for a kind that is no workload.
	specPath string
	decode   func(document.Node) (metav1.Object, []error, error)
}

const inTemplate = "spec.template.spec"

var kinds = []kindInfo{
	{Deployment, appsv1.GroupName, true, "deploy", inTemplate, decode[appsv1.Deployment]},
	{StatefulSet, appsv1.GroupName, true, "sts", inTemplate, decode[appsv1.StatefulSet]},
	{DaemonSet, appsv1.GroupName, true, "ds", inTemplate, decode[appsv1.DaemonSet]},
	{ReplicaSet, appsv1.GroupName, true, "rs", inTemplate, decode[appsv1.ReplicaSet]},
	{ReplicationController, "", true, "rc", inTemplate, decode[corev1.ReplicationController]},
	{CronJob, batchv1.GroupName, true, "cj", "spec.jobTemplate." + inTemplate, decode[batchv1.CronJob]},
	{Job, batchv1.GroupName, true, "", inTemplate, decode[batchv1.Job]},
	{Pod, "", true, "po", "spec", decode[corev1.Pod]},
	{Claim, "", true, "", "", decode[corev1.PersistentVolumeClaim]},
	{Volume, "", false, "", "", decode[corev1.PersistentVolume]},
	{Class, storagev1.GroupName, false, "", "", decode[storagev1.StorageClass]},
	{Driver, storagev1.GroupName, false, "", "", decode[storagev1.CSIDriver]},
	{Node, "", false, "", "", decode[corev1.Node]},
	{Event, "", true, "", "", decodeEvent},
	{Service, "", true, "", "", decode[corev1.Service]},
}

func decode[T any, P interface {
	*T
	metav1.Object
}](node document.Node) (metav1.Object, []error, error) {
	object, dropped, err := document.Decode[T](node)
	return P(&object), dropped, err
}

// info is zero for a kind that explain does not read.
func (k Kind) info() kindInfo {
	if at := slices.IndexFunc(kinds, func(info kindInfo) bool { return info.kind == k }); at >= 0 {
		return kinds[at]
	}
	return kindInfo{}
}

// Word is the kind as kubectl takes it.
func (k Kind) Word() string { return strings.ToLower(string(k)) }

// resource is the kind's name in URLs and roles.
func (k Kind) resource() string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: string(k)})
	return plural.Resource
}

// Target names one pod or workload.
type Target struct {
	Kind Kind
	Name string
}

func (t Target) String() string { return t.Kind.Word() + "/" + t.Name }

// ParseTargets reads kubectl's forms: KIND/NAME..., KIND NAME..., and a pod's name alone.
func ParseTargets(args []string) (targets []Target, err error) {
	usual := Pod
	if len(args) > 1 && !strings.Contains(args[0], "/") {
		if usual, err = workloadKind(args[0]); err != nil {
			return nil, err
		}
		args = args[1:]
	}
	for _, arg := range args {
		word, name, qualified := strings.Cut(arg, "/")
		if !qualified {
			word, name = usual.Word(), arg
		}
		kind, err := workloadKind(word)
		if err != nil {
			return nil, err
		}
		if name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q names nothing; write KIND/NAME, such as deploy/web", arg)
		}
		targets = append(targets, Target{kind, name})
	}
	return targets, nil
}

func workloadKind(word string) (Kind, error) {
	// kubectl prints deployment.apps/web.
	plain, group, qualified := strings.Cut(strings.ToLower(word), ".")
	var known []string
	for _, info := range kinds {
		if info.specPath == "" {
			continue
		}
		named := plain != "" && slices.Contains([]string{info.kind.Word(), info.kind.resource(), info.short}, plain)
		if named && (!qualified || strings.TrimPrefix(group, "v1.") == info.group) {
			return info.kind, nil
		}
		known = append(known, info.kind.Word())
	}
	return "", fmt.Errorf("%q is not one of %s; for another kind, name one of its pods", word, strings.Join(known, ", "))
}

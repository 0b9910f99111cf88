package objects

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Update is what a controller does with its pods when their template is edited.
type Update int

// The updates.
const (
	// KeepsPods leaves the pods as they are, until something else ends them.
	KeepsPods Update = iota
	// Replaces ends a pod before it starts its successor.
	Replaces
	// Overlaps keeps an old pod until a new one is ready.
	Overlaps
	// Partitioned replaces only the pods from an ordinal up.
	Partitioned
	// Paused replaces none until the rollout is resumed.
	Paused
)

func deploymentUpdate(spec *appsv1.DeploymentSpec) Update {
	switch {
	case spec.Paused:
		return Paused
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return Replaces
	}
	rolling, replicas := ptr.Deref(spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), int(ptr.Deref(spec.Replicas, 1))
	pods := func(limit *intstr.IntOrString, roundUp bool) int {
		// The API server refuses a limit that is no number and no percentage.
		n, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(limit, new(intstr.FromString("25%"))), replicas, roundUp)
		return n
	}
	unavailable := pods(rolling.MaxUnavailable, false)
	if pods(rolling.MaxSurge, true) == 0 {
		unavailable = max(unavailable, 1)
	}
	if unavailable < replicas {
		return Overlaps
	}
	return Replaces
}

func statefulSetUpdate(spec *appsv1.StatefulSetSpec) Update {
	switch strategy := spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return KeepsPods
	case strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0:
		return Partitioned
	default:
		return Replaces
	}
}

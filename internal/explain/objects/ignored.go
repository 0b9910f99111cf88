package objects

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/input/document"
)

// IgnoredKey is a setting for volumes or DNS, or a key of a securityContext, that Kubernetes does not know where it stands.
type IgnoredKey struct {
	Position
	// Path holds the keys and indexes from the top of the object to the key itself.
	Path []string
	// Value is empty unless it is a scalar, and Container unless the key is in one.
	Key, Value, Container string
	// Meant is the right spelling, if the key is near one and is not that itself.
	Meant string
	Why   Misplacement
}

func (k IgnoredKey) String() string { return fmt.Sprintf("%s: %s", k.Position, k.Key) }

// Misplacement is why a key is ignored.
type Misplacement int

const (
	// Misspelt is a key that Kubernetes does not have at all.
	Misspelt Misplacement = iota
	// PodOnly is a key of the pod's securityContext in a container's, and ContainerOnly is the reverse.
	PodOnly
	ContainerOnly
	// OutsideContext is a key of a securityContext or of the pod's spec that stands elsewhere.
	OutsideContext
)

var (
	podKeys       = document.KeysOf(reflect.TypeFor[corev1.PodSecurityContext]())
	containerKeys = document.KeysOf(reflect.TypeFor[corev1.SecurityContext]())
	contextKeys   = slices.Concat(podKeys, containerKeys)
	// settingKeys are those that matter wherever they stand.
	settingKeys = []string{"fsGroup", "fsGroupChangePolicy", "runAsUser", "runAsGroup", "supplementalGroups", "securityContext", "dnsPolicy", "dnsConfig"}
)

// ignoredKeys picks them from what was dropped in decoding the node at the path.
func (w *Workload) ignoredKeys(path []string, dropped []error) (ignored []IgnoredKey) {
	for _, err := range dropped {
		unknown, ok := errors.AsType[document.UnknownKey](err)
		if !ok {
			continue
		}
		key := located{unknown.Key, slices.Concat(path, unknown.Path)}
		if k, matters := w.ignoredKey(key, unknown.Value); matters {
			ignored = append(ignored, k)
			continue
		}
		// All that is below an unknown key, such as podSecurityContext, is lost with it.
		for _, inner := range fsGroupKeys(unknown.Value, key.path) {
			k, _ := w.ignoredKey(inner, at(unknown.Value, strings.Join(inner.path[len(key.path):], ".")))
			k.Why = OutsideContext
			ignored = append(ignored, k)
		}
	}
	return ignored
}

func (w *Workload) ignoredKey(key located, value document.Node) (k IgnoredKey, matters bool) {
	k = IgnoredKey{Position: positionOf(key.Node), Path: key.path, Key: key.Value, Container: w.containerAt(key.path)}
	if value.Node != nil {
		k.Value = value.Value
	}
	inContext := len(key.path) > 1 && key.path[len(key.path)-2] == "securityContext"
	known := settingKeys
	if inContext {
		known = contextKeys
	}
	nearest, isNear := document.Nearest(k.Key, known)
	if isNear && nearest != k.Key {
		k.Meant = nearest
	}
	switch {
	case !inContext && nearest == k.Key:
		k.Why = OutsideContext
	case !inContext || !isNear:
	case k.Container != "" && !slices.Contains(containerKeys, nearest):
		k.Why = PodOnly
	case k.Container == "" && !slices.Contains(podKeys, nearest):
		k.Why = ContainerOnly
	}
	return k, inContext || isNear || isFSGroupKey(k.Key)
}

// containerAt names the container that the path leads into, if any.
func (w *Workload) containerAt(path []string) string {
	if depth := len(w.SpecPath); len(path) > depth+2 && slices.Equal(path[:depth], w.SpecPath) {
		containers := map[string][]corev1.Container{"containers": w.Spec.Containers, "initContainers": w.Spec.InitContainers}[path[depth]]
		if i, err := strconv.Atoi(path[depth+1]); err == nil && i < len(containers) {
			return containers[i].Name
		}
	}
	return ""
}

// located is a node, and the keys and indexes that lead to it.
type located struct {
	document.Node
	path []string
}

func isFSGroupKey(key string) bool { return strings.HasPrefix(strings.ToLower(key), "fsgroup") }

// fsGroupKeys finds the keys at any depth that look like an fsGroup setting.
func fsGroupKeys(node document.Node, path []string) (keys []located) {
	for key, value := range node.Pairs() {
		switch below := append(slices.Clip(path), key.Value); {
		case isFSGroupKey(key.Value):
			keys = append(keys, located{key, below})
		// These hold the user's own words.
		case !slices.Contains([]string{"metadata", "selector", "nodeSelector", "affinity", "volumes"}, key.Value):
			keys = append(keys, fsGroupKeys(value, below)...)
		}
	}
	for i, item := range node.Items() {
		keys = append(keys, fsGroupKeys(item, append(slices.Clip(path), strconv.Itoa(i)))...)
	}
	return keys
}

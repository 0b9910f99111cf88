package objects

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podproof/podproof/framework/input/document"
)

// check refuses what the API server would refuse, where it would change an answer.
func check(object document.Node, info kindInfo) error {
	if info.kind == Service {
		return nil
	}
	if info.kind != Event && text(object, "metadata.name") == "" && text(object, "metadata.generateName") == "" {
		return object.Errorf("this %s has no metadata.name", info.kind)
	}
	if namespace := text(object, "metadata.namespace"); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return at(object, "metadata.namespace").Errorf("%.70q cannot be the name of a namespace", namespace)
	}
	switch spec := at(object, info.specPath); {
	case info.kind == Driver:
		return oneOf(object, "spec.fsGroupPolicy", "fsGroupPolicy", "File", "None", "ReadWriteOnceWithFSType")
	case info.kind == Claim, info.kind == Volume:
		return checkClaims(object, "spec")
	case info.specPath == "":
		return nil
	case spec.Node == nil:
		return object.Errorf("this %s has no %s", info.kind, info.specPath)
	default:
		return cmp.Or(
			require(object, "spec.volumeClaimTemplates.*", "metadata.name", "this claim template"),
			checkClaims(object, "spec.volumeClaimTemplates.*.spec"),
			checkPod(spec),
		)
	}
}

func checkPod(spec document.Node) error {
	return cmp.Or(
		checkGroup(spec),
		require(spec, "volumes.*", "name", "this volume"),
		require(spec, "volumes.*.persistentVolumeClaim", "claimName", "persistentVolumeClaim"),
		require(spec, "volumes.*.ephemeral", "volumeClaimTemplate", "ephemeral"),
		checkClaims(spec, "volumes.*.ephemeral.volumeClaimTemplate.spec"),
		oneOf(spec, "securityContext.fsGroupChangePolicy", "fsGroupChangePolicy", "Always", "OnRootMismatch"),
	)
}

func checkGroup(spec document.Node) error {
	if node := at(spec, "securityContext.fsGroup"); node.Node != nil {
		if group, _, _ := document.Decode[int64](node); group < 0 || group > math.MaxInt32 {
			return node.Errorf("fsGroup is %d; it must be from 0 to %d", group, math.MaxInt32)
		}
	}
	return nil
}

// checkClaims serves the spec of a claim, of a template of one, and of a PV.
func checkClaims(top document.Node, specs string) error {
	return cmp.Or(
		oneOf(top, specs+".accessModes.*", "an access mode", "ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany"),
		oneOf(top, specs+".volumeMode", "volumeMode", "Filesystem", "Block"),
	)
}

// require refuses a node at the path whose key is missing or empty.
func require(top document.Node, path, key, name string) error {
	for _, node := range find(top, path) {
		if value := at(node, key); value.Node == nil || value.Value == "" && !value.IsMapping() {
			return node.Errorf("%s has no %s", name, key)
		}
	}
	return nil
}

func oneOf(top document.Node, path, name string, allowed ...string) error {
	for _, node := range find(top, path) {
		if !slices.Contains(allowed, node.Value) {
			return node.Errorf("%s is %.40q; it must be one of %s", name, node.Value, strings.Join(allowed, ", "))
		}
	}
	return nil
}

// find follows a path of keys, in which * stands for every item of a list. A key that is null counts as missing.
func find(node document.Node, path string) (found []document.Node) {
	if path == "" {
		return []document.Node{node}
	}
	key, rest, _ := strings.Cut(path, ".")
	if key == "*" {
		for _, item := range node.Items() {
			found = append(found, find(item, rest)...)
		}
	} else if field, has := node.Field(key); has && !field.IsNull() {
		return find(field, rest)
	}
	return found
}

// at is the one node at a path, or else the zero Node.
func at(node document.Node, path string) document.Node { return cmp.Or(find(node, path)...) }

func text(node document.Node, path string) string {
	if field := at(node, path); field.Node != nil {
		return field.Value
	}
	return ""
}

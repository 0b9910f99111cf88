package objects

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/input/document"
)

// readCustom looks for pod templates in a kind that Kubernetes does not have. It refuses one of its own that is misspelt.
func (r *objectReader) readCustom(node document.Node, is typeMeta) error {
	group, _, _ := strings.Cut(is.apiVersion, "/")
	// The group of a custom resource has a dot, but OpenShift's oldest kinds are also served at v1.
	custom := strings.Contains(group, ".") && !strings.EqualFold(group, storagev1.GroupName) || is.kind == "DeploymentConfig"
	hasPods := len(find(node, inTemplate+".containers")) > 0
	alike := slices.ContainsFunc(kinds, func(info kindInfo) bool {
		_, isNear := document.Nearest(Kind(is.kind), []Kind{info.kind})
		return isNear && info.kind != Service
	})
	name := fmt.Sprintf("%.70s %.70q of %.70s", is.kind, text(node, "metadata.name"), is.apiVersion)
	switch templates, settings := podTemplates(node, nil), fsGroupKeys(node, nil); {
	case !custom && (hasPods || alike):
		return node.Errorf("Kubernetes has no kind %.40q in %.40q", is.kind, is.apiVersion)
	case is.kind == "Template" && at(node, "objects").IsList():
		r.readTemplate(node, name)
	case len(templates) > 0:
		kind := Kind(is.kind)
		if kind.info().kind != "" {
			kind += Kind("." + group)
		}
		for _, template := range templates {
			if err := r.readPodTemplate(node, kind, template); err != nil {
				r.note(fmt.Errorf("%w, so %s was not judged", err, name))
			}
		}
	case custom && len(settings) > 0:
		r.note(settings[0].Errorf("%s sets %.40s, and was not judged: explain does not know its pods; give it one of them", name, settings[0].Value))
	case hasPods:
		r.note(node.Errorf("%s was not judged: explain does not know its pods; give it one of them", name))
	default:
		r.unknownKinds = append(r.unknownKinds, fmt.Sprintf("%.70s", is.kind))
	}
	return nil
}

// podTemplate is a mapping with a pod's spec, and the mapping that holds it.
type podTemplate struct {
	located
	holder document.Node
}

// podTemplates finds them at any depth.
func podTemplates(node document.Node, path []string) (found []podTemplate) {
	for key, value := range node.Pairs() {
		below := append(slices.Clip(path), key.Value)
		if isWholePod(find(value, "spec.containers.*"), slices.Equal(below, []string{"spec", "template"})) {
			found = append(found, podTemplate{located{value, below}, node})
		} else if key.Value != "status" {
			found = append(found, podTemplates(value, below)...)
		}
	}
	for i, item := range node.Items() {
		found = append(found, podTemplates(item, append(slices.Clip(path), strconv.Itoa(i)))...)
	}
	return found
}

// isWholePod tells a template from a policy's pattern, and from what an operator only merges into a pod of its own.
// Where a Deployment has its template, a trigger may fill in the image later.
func isWholePod(containers []document.Node, usualPlace bool) bool {
	return len(containers) > 0 && !slices.ContainsFunc(containers, func(container document.Node) bool {
		image := text(container, "image")
		return image == "" && !usualPlace || strings.ContainsAny(image, "*?|") || strings.Contains(image, "{{")
	})
}

func (r *objectReader) readPodTemplate(node document.Node, kind Kind, template podTemplate) error {
	specNode, object := at(template.Node, "spec"), &metav1.ObjectMeta{}
	spec, dropped, err := document.Decode[corev1.PodSpec](specNode)
	if err := cmp.Or(err, checkPod(specNode)); err != nil {
		return err
	}
	w := &Workload{Kind: kind, Custom: true, Object: object, Spec: &spec, SpecPath: append(template.path, "spec"), Settled: true}
	var annotations map[string]string
	err = cmp.Or(decodeAt(node, "metadata", object), decodeAt(template.Node, "metadata.annotations", &annotations),
		decodeAt(template.holder, "volumeClaimTemplates", &w.claimTemplates))
	if err != nil {
		return err
	}
	object.Namespace = cmp.Or(object.Namespace, r.namespace)
	w.complete(annotations)
	w.Ignored = w.ignoredKeys(w.SpecPath, dropped)
	r.keepWorkload(w, node, specNode)
	return nil
}

// decodeAt leaves the value alone if the path leads nowhere.
func decodeAt[T any](node document.Node, path string, value *T) (err error) {
	if field := at(node, path); field.Node != nil {
		*value, _, err = document.Decode[T](field)
	}
	return err
}

// readTemplate reads the objects of an OpenShift Template, with the defaults of its parameters.
func (r *objectReader) readTemplate(node document.Node, name string) {
	values := map[string]string{}
	for _, parameter := range find(node, "parameters.*") {
		key := text(parameter, "name")
		values[key] = cmp.Or(text(parameter, "value"), strings.ToLower(strings.ReplaceAll(key, "_", "-")))
	}
	for _, object := range find(node, "objects.*") {
		fillIn(object.Node, values)
		if err := r.read(object, typeMeta{}); err != nil {
			r.note(fmt.Errorf("%w, so this part of %s was not judged", err, name))
		}
	}
}

// parameter is ${NAME}, or ${{NAME}} for a value that is no text.
var parameter = regexp.MustCompile(`\$\{(\w+)\}|^\$\{\{(\w+)\}\}$`)

// longestValue bounds what parameters make of one value. The fields that decide an answer are shorter.
const longestValue = 256

func fillIn(node *yaml.Node, values map[string]string) {
	typed := strings.HasPrefix(node.Value, "${{")
	node.Value = parameter.ReplaceAllStringFunc(node.Value, func(reference string) string {
		if value := values[strings.Trim(reference, "${}")]; value != "" && len(value) <= longestValue {
			return value
		}
		return reference
	})
	switch _, err := strconv.Atoi(node.Value); {
	case typed && err == nil:
		node.Tag = "!!int"
	case typed && (node.Value == "true" || node.Value == "false"):
		node.Tag = "!!bool"
	}
	for _, child := range node.Content {
		fillIn(child, values)
	}
}

package kustomization

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/podproof/podproof/framework/input/document"
)

// withOrigins has kustomize note on each object the file that it came from, for which it has no option but in the file.
func withOrigins(text []byte) []byte {
	var k types.Kustomization
	if k.Unmarshal(text) != nil || k.CheckEmpty() != nil {
		return text
	}
	k.BuildMetadata = []string{types.OriginAnnotations}
	text, _ = kubeyaml.Marshal(k) // It has just been decoded.
	return text
}

// atOrigins gives the objects with the files and lines of their resources. What a patch added gets the line above it.
func atOrigins(resources resmap.ResMap, dir string, limits document.Limits) (all []document.Node, err error) {
	files := map[string][]document.Node{}
	for _, object := range resources.Resources() {
		origin, _ := object.GetOrigin()
		origin = cmp.Or(origin, &resource.Origin{})
		path := filepath.Join(dir, cmp.Or(origin.Path, origin.ConfiguredIn))
		if _, read := files[path]; !read {
			// Without its file, an object stands on the first line.
			files[path], _ = document.Read(path, nil, limits)
		}
		if err := object.SetOrigin(nil); err != nil {
			return nil, err
		}
		text, err := object.AsYAML()
		if err != nil {
			return nil, err
		}
		built, err := document.Parse(path, text, limits)
		if err != nil {
			return nil, err
		}
		copyLines(built[0], sourceOf(object, files[path]), 1)
		all = append(all, built[0])
	}
	return all, nil
}

// sourceOf finds the object among a file's, though it may have been given a prefix and a suffix.
func sourceOf(object *resource.Resource, documents []document.Node) (source document.Node) {
	for _, doc := range documents {
		kind, found := doc.Field("kind")
		if found && kind.Value == object.GetKind() && strings.Contains(object.GetName(), nameOf(doc)) && len(nameOf(doc)) > len(nameOf(source)) {
			source = doc
		}
	}
	return source
}

// nameOf is the name of an object, or of an item such as a volume.
func nameOf(node document.Node) string {
	if metadata, found := node.Field("metadata"); found {
		node = metadata
	}
	if name, found := node.Field("name"); found {
		return name.Value
	}
	return ""
}

// copyLines gives the node the lines of its source, or the given line where there is none.
func copyLines(node, source document.Node, line int) {
	if source.Node != nil {
		line = source.Line
	}
	node.Line = line
	// A patch reorders items, so their names count.
	parts, keys := map[string]document.Node{}, map[string]*yaml.Node{}
	for _, item := range source.Items() {
		parts[nameOf(item)] = item
	}
	for key, value := range source.Pairs() {
		parts[key.Value], keys[key.Value] = value, key.Node
	}
	delete(parts, "")
	for _, item := range node.Items() {
		copyLines(item, parts[nameOf(item)], line)
	}
	for key, value := range node.Pairs() {
		key.Line = cmp.Or(keys[key.Value], node.Node).Line
		copyLines(value, parts[key.Value], key.Line)
	}
}

package objects

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/podproof/podproof/framework/input/document"
)

// Position is a line of a file. It is zero for an object of a cluster.
// Of a chart it is in a template, and of a kustomization in the resource before any patch.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

func positionOf(node document.Node) Position { return Position{node.File, node.Line} }

// Position follows keys from the top of the object as far as its file has them. An item goes by its name or its index.
func (w *Workload) Position(path ...string) Position {
	position, node := w.at, w.node
	for _, step := range path {
		var label document.Node
		for key, value := range node.Pairs() {
			if key.Value == step {
				label, node = key, value
			}
		}
		if label.Node == nil {
			label = itemOf(node, step)
			node = label
		}
		if label.Node == nil {
			break
		}
		position = positionOf(label)
	}
	return position
}

func itemOf(list document.Node, step string) document.Node {
	for i, item := range list.Items() {
		if step == text(item, "name") || step == text(item, "metadata.name") || step == strconv.Itoa(i) {
			return item
		}
	}
	return document.Node{}
}

// SpecPosition is Position from the pod's spec. A volume that a claim template gives stands at that template.
func (w *Workload) SpecPosition(path ...string) Position {
	if len(path) > 1 && path[0] == "volumes" && w.claimTemplate(path[1]) != nil {
		return w.Position(slices.Concat(w.SpecPath[:len(w.SpecPath)-2], []string{"volumeClaimTemplates"}, path[1:])...)
	}
	return w.Position(slices.Concat(w.SpecPath, path)...)
}

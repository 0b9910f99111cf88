package fsgroup

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/ownership"
)

const firstContent, secondContent = "first", "second"

// changingItem is the index of an item that new content shows in, or -1.
func (v volume) changingItem() int {
	return slices.IndexFunc(v.Items, func(it item) bool { return !it.isToken() })
}

// contentObjects returns the ConfigMap and the Secret, where the volume draws on them.
func (v volume) contentObjects(namespace, name, content string) []k8s.Object {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	var objects []k8s.Object
	if v.drawsOn(ownership.ConfigMap) {
		objects = append(objects, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{contentKey: content}})
	}
	if v.drawsOn(ownership.Secret) {
		objects = append(objects, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{contentKey: content}})
	}
	return objects
}

// updateContent changes the source of every volume, and waits until the kubelet has replaced the files.
// The sign is the name of the content's directory, which says nothing of owners or modes.
func (b *batch) updateContent(ctx context.Context) error {
	trials := alive(b.trials)
	if len(trials) == 0 {
		return nil
	}
	b.say("Change the content. The kubelet refreshes a volume when its pod changes, and otherwise once a minute.", trials...)
	for _, t := range trials {
		if err := b.Cluster.Update(ctx, t.Volume.contentObjects(b.namespace, t.name, secondContent)...); err != nil {
			return err
		}
	}
	if b.script != nil {
		b.printNudges(trials[0])
		return nil
	}
	nudges := 0
	err := cluster.Poll(ctx, b.node.Timeout(), func(ctx context.Context) (bool, error) {
		nudges++
		patch := fmt.Sprintf(`{"metadata":{"labels":{%q:%q},"annotations":{"podproof.dev/nudge":"%d"}}}`, contentLabel, secondContent, nudges)
		if err := b.Cluster.Patch(ctx, b.pod, patch); err != nil {
			return false, err
		}
		listings, err := b.list(ctx, trials)
		for i, l := range listings {
			// The old directory is removed last.
			if len(l.generations) != 1 || l.generations[0] == trials[i].generation {
				return false, nil
			}
		}
		return err == nil, err
	})
	if err != nil {
		return fmt.Errorf("wait for new content in pod %s: %w", b.pod.Name, err)
	}
	return nil
}

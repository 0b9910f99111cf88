package fsgroup

import (
	"context"
	"fmt"
	"path"

	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// An image volume holds the pod's own image. So the container's /etc shows what the volume is without the kubelet's doing.

const imageProbe = "etc/group"

// stockImage is the part of the image that the cases list, as the stock one has it. A run reads its image's own.
var stockImage = overlay(nil, root(0, 0o755), directory(path.Dir(imageProbe), 0, 0o755), regular(imageProbe, 0, 0o644))

func (v volume) isImage() bool { return v.plugin() == ownership.Image }

func (b *batch) readImage(ctx context.Context, t *trial) error {
	if !t.Volume.isImage() {
		return nil
	}
	parent := path.Dir(imageProbe)
	trees, complaints, err := observe.In(b.Cluster, b.pod, b.lister()).List(ctx, "/"+parent)
	if err != nil {
		return err
	}
	file, found := trees["/"+parent][path.Base(imageProbe)]
	if !found {
		return fmt.Errorf("the shell image has no /%s: %s", imageProbe, complaints)
	}
	t.settings[b.at].listed = ownership.Tree{ownership.Root: stockImage[ownership.Root], parent: trees["/"+parent][ownership.Root], imageProbe: file}
	return nil
}

package storage

import (
	"context"
	"fmt"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	informers "k8s.io/client-go/informers/storage/v1"
	"k8s.io/client-go/tools/cache"
)

const attachRetry = 2 * time.Second

// attachVolumes marks the driver's attachments as done until the scope closes. Without a CSIDriver object Kubernetes
// waits for an attacher, and for a driver with nothing to attach this is all that the attacher sidecar would do.
func (s *Storage) attachVolumes(ctx context.Context, in *scope, driver string) error {
	attach := func(object any) {
		attachment, ok := object.(*storagev1.VolumeAttachment)
		if !ok || attachment.Spec.Attacher != driver || attachment.Status.Attached {
			return
		}
		// A failed patch is tried again at the next resync, and shows meanwhile in the pod's events.
		_, _ = s.cluster.API.StorageV1().VolumeAttachments().Patch(ctx, attachment.Name, types.MergePatchType,
			[]byte(`{"status":{"attached":true}}`), metav1.PatchOptions{}, "status")
	}
	informer := informers.NewVolumeAttachmentInformer(s.cluster.API, attachRetry, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: attach, UpdateFunc: func(_, object any) { attach(object) }})
	if err != nil {
		return fmt.Errorf("watch the attachments of driver %s: %w", driver, err)
	}
	in.working.Go(func() { informer.RunWithContext(ctx) })
	return nil
}

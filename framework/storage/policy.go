package storage

import (
	"context"
	"errors"
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PatchPolicy edits the live CSIDriver of a private driver. The API server's refusal comes back wrapped.
// A kubelet learns of the change a little later, and nothing says when.
func (s *Storage) PatchPolicy(ctx context.Context, d Driver, policy Policy) error {
	if err := checkPolicyChange(d, policy); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"fsGroupPolicy":%q}}`, policy)
	_, err := s.cluster.API.StorageV1().CSIDrivers().Patch(ctx, s.driverName(d), types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("patch the fsGroupPolicy of %s: %w", s.driverName(d), err)
	}
	return nil
}

// ReplacePolicy deletes a private driver's CSIDriver and creates it anew, which works where the field is immutable.
func (s *Storage) ReplacePolicy(ctx context.Context, d Driver, policy Policy) error {
	if err := checkPolicyChange(d, policy); err != nil {
		return err
	}
	object, err := driverObject(ctx, s.driverName(d), policy)
	if err != nil {
		return err
	}
	if err := s.cluster.Delete(ctx, &storagev1.CSIDriver{ObjectMeta: named("", object.Name)}); err != nil {
		return err
	}
	return s.cluster.Create(ctx, object)
}

func checkPolicyChange(d Driver, policy Policy) error {
	if err := (Spec{Kind: CSIStatic, Driver: d}).Validate(); err != nil {
		return err
	}
	if d.Private == "" || d.Policy == PolicyNoObject {
		return errors.New("only a private driver with a CSIDriver object may change its policy")
	}
	if policy != PolicyFile && policy != PolicyNone && policy != PolicyReadWriteOnce {
		return fmt.Errorf("%q is no value of fsGroupPolicy", policy)
	}
	return nil
}

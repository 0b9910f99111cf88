package driverfile

import (
	"cmp"
	"encoding/json"
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/storage"
)

// This file reads what both kinds of key say of clones, snapshots and expansion.

func (d *Driver) offer(op storage.Operation, offered bool) {
	if d.Offers == nil {
		d.Offers = map[storage.Operation]bool{}
	}
	d.Offers[op] = offered
}

// applyOperations follows e2e.test: a capability that the file leaves out is one that the driver lacks.
func (k e2eKeys) applyOperations(d *Driver, snapshotClass document.Place, folder string) {
	if k.DriverInfo == nil {
		return
	}
	has := k.DriverInfo.Capabilities
	// These two hold unless they are denied.
	allows := func(capability string) bool {
		allowed, stated := has[capability]
		return allowed || !stated
	}
	d.offer(storage.Clone, has[capClone])
	d.offer(storage.Expansion, (has[capControllerGrows] || has[capNodeGrows]) && (allows(capGrowsOffline) || allows(capGrowsOnline)))
	d.ExpandsOnlyOnline = !allows(capGrowsOffline)
	if !has[capSnapshot] && !has[capOldSnapshot] {
		d.offer(storage.Snapshot, false)
	} else if err := k.applySnapshotClass(d, snapshotClass, folder); err != nil {
		d.Notes = append(d.Notes, fmt.Sprintf("%v; a snapshot class of the cluster is used, if the driver has one", err))
	}
}

// applySnapshotClass leaves snapshots undeclared if the file gives no class, since e2e.test then takes none.
func (k e2eKeys) applySnapshotClass(d *Driver, at document.Place, folder string) error {
	var from struct {
		FromName                        bool
		FromFile, FromExistingClassName string
	}
	switch {
	case k.SnapshotClass != nil && json.Unmarshal(k.SnapshotClass, &from) != nil:
		return at.Errorf("must hold FromName, FromExistingClassName or FromFile")
	case from.FromName:
	case from.FromExistingClassName != "":
		d.SnapshotClass = from.FromExistingClassName
	case from.FromFile != "":
		doc, err := readNamedFile(from.FromFile, folder, "VolumeSnapshotClass", "name an existing one with snapshotClass", at.Key("FromFile"))
		if err != nil {
			return err
		}
		if parameters, has := doc.Field("parameters"); has {
			if d.SnapshotParameters, err = document.Strict[map[string]string](parameters); err != nil {
				return err
			}
		}
	default:
		return nil
	}
	d.offer(storage.Snapshot, true)
	return nil
}

func (k ownKeys) applyOperations(d *Driver, top document.Place) error {
	if k.SnapshotClassName != "" {
		d.SnapshotClass, k.Snapshot = k.SnapshotClassName, cmp.Or(k.Snapshot, new(true))
	}
	for op, offered := range map[storage.Operation]*bool{storage.Clone: k.Clone, storage.Snapshot: k.Snapshot, storage.Expansion: k.Expansion} {
		if offered != nil {
			d.offer(op, *offered)
		}
	}
	d.ExpandsOnlyOnline = !ptr.Deref(k.OfflineExpansion, !d.ExpandsOnlyOnline)
	return checkName(top.Key("snapshotClass"), k.SnapshotClassName)
}

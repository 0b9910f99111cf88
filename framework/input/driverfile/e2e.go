package driverfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/input/document"
)

// unused is a key that has no bearing on ownership. Its value is not looked at.
type unused = json.RawMessage

// e2eKeys are those of a file for `e2e.test -storage.testdriver`, in any release.
type e2eKeys struct {
	DriverInfo   *driverInfo
	StorageClass struct {
		FromName                        bool
		FromFile, FromExistingClassName string
	}
	InlineVolumes []struct {
		Attributes       map[string]string
		Shared, ReadOnly bool
		// Published files have these spellings too.
		LowerAttributes map[string]string `json:"attributes"`
		LowerShared     bool              `json:"shared"`
		LowerReadOnly   bool              `json:"readOnly"`
	}
	ClientNodeName string
	NodeSelectors  map[string]string
	Timeouts       map[string]duration

	// SnapshotClass is decoded later, since a fault in it must not keep the file from opening.
	SnapshotClass json.RawMessage

	GroupSnapshotClass, VolumeAttributesClass unused

	// Earlier releases had these.
	ClaimSize          size
	SupportedSizeRange sizeRange
	// e2e.test skips keys that it does not know, so these have spread through published files.
	ShortName, VolumeAttributeClass, SupportedFsType unused
}

type driverInfo struct {
	Name                string
	SupportedSizeRange  sizeRange
	Capabilities        map[string]bool
	RequiredAccessModes []corev1.PersistentVolumeAccessMode

	InTreePluginName, FeatureTag, TestTags, MaxFileSize                 unused
	SupportedFsType, SupportedMountOption, RequiredMountOption          unused
	TopologyKeys, NumAllowedTopologies, PerformanceTestOptions          unused
	StressTestOptions, VolumeSnapshotStressTestOptions                  unused
	VolumeModifyStressTestOptions, VolumeGroupSnapshotStressTestOptions unused
}

type sizeRange struct{ Min, Max size }

// e2eDefaultSize is what e2e.test claims unless told otherwise, so a driver is known to serve it.
const e2eDefaultSize = 5 << 30

// The capabilities that podproof reads.
const (
	capFSGroup    = "fsGroup"
	capMountGroup = "volumeMountGroup"
	capRWX        = "RWX"
	capROX        = "capReadOnlyMany"
	capRWOP       = "readWriteOncePod"
	capSingleNode = "singleNodeVolume"
	capClone      = "pvcDataSource"
	capSnapshot   = "snapshotDataSource"
	// capOldSnapshot is what capSnapshot was first called.
	capOldSnapshot                   = "dataSource"
	capControllerGrows, capNodeGrows = "controllerExpansion", "nodeExpansion"
	capGrowsOffline, capGrowsOnline  = "offlineExpansion", "onlineExpansion"
)

var capabilities = []string{
	capFSGroup, capMountGroup, capRWX, capROX, capRWOP, capSingleNode,
	capClone, capSnapshot, capOldSnapshot, capControllerGrows, capNodeGrows, capGrowsOffline, capGrowsOnline,
	"persistence", "block", "exec", "multipods", "topology", "capacity", "volumeLimits", "multiplePVsSameID", "seLinuxMount",
	"snapshotMetadata", "groupSnapshot", "FSResizeFromSourceNotSupported",
}

var e2eTimeouts = []string{
	"PodStart", "PodDelete", "ClaimProvision", "PVDelete",
	"Poll", "PodStartShort", "PodStartSlow", "ClaimProvisionShort", "DataSourceProvision", "ClaimBound",
	"PVReclaim", "PVBound", "PVCreate", "PVDeleteSlow", "SnapshotCreate", "SnapshotDelete", "SnapshotControllerMetrics",
	"SystemPodsStartup", "NodeSchedulable", "SystemDaemonsetStartup", "NodeNotReady",
}

func (k e2eKeys) apply(d *Driver, top document.Place, folder string) error {
	d.NodeName, d.NodeSelector = k.ClientNodeName, k.NodeSelectors
	for _, v := range k.InlineVolumes {
		source := corev1.CSIVolumeSource{VolumeAttributes: v.Attributes, ReadOnly: new(v.ReadOnly || v.LowerReadOnly)}
		if v.Attributes == nil {
			source.VolumeAttributes = v.LowerAttributes
		}
		d.Inline = append(d.Inline, source)
	}
	k.applyOperations(d, top.Key("SnapshotClass"), folder)
	return cmp.Or(k.applyInfo(d, top.Key("DriverInfo")), checkName(top.Key("ClientNodeName"), d.NodeName),
		k.applyClass(d, top.Key("StorageClass"), folder), k.applyTimeouts(d, top.Key("Timeouts")))
}

func (k e2eKeys) applyInfo(d *Driver, at document.Place) error {
	info := cmp.Or(k.DriverInfo, &driverInfo{})
	d.MaxBytes = int64(cmp.Or(info.SupportedSizeRange.Max, k.SupportedSizeRange.Max))
	d.Bytes = int64(cmp.Or(info.SupportedSizeRange.Min, k.SupportedSizeRange.Min, k.ClaimSize))
	if d.MaxBytes > 0 && d.Bytes > d.MaxBytes {
		return at.Key("SupportedSizeRange").Errorf("has a Min above its Max")
	}
	if k.DriverInfo == nil {
		return nil
	}
	if d.Bytes == 0 {
		d.Bytes = min(e2eDefaultSize, cmp.Or(d.MaxBytes, e2eDefaultSize))
	}
	if err := document.AccessModes(at.Key("RequiredAccessModes"), info.RequiredAccessModes); err != nil {
		return err
	}
	d.Name, d.ClaimModes = info.Name, info.RequiredAccessModes
	return info.applyCapabilities(d, at.Key("Capabilities"))
}

func (info *driverInfo) applyCapabilities(d *Driver, at document.Place) error {
	for _, name := range slices.Sorted(maps.Keys(info.Capabilities)) {
		// Each release of Kubernetes adds some, so only what looks like a slip is refused.
		switch nearest, isNear := document.Nearest(name, capabilities); {
		case nearest == name:
		case isNear:
			return at.Key(name).Errorf("is an unknown key; did you mean %q?", nearest)
		default:
			d.Notes = append(d.Notes, fmt.Sprintf("%s: the capability %.60q is unknown to podproof, and ignored", at.Key(name), name))
		}
	}
	d.AppliesFSGroup, d.MountGroup, d.SingleNode = info.Capabilities[capFSGroup], info.Capabilities[capMountGroup], info.Capabilities[capSingleNode]
	allow := func(mode corev1.PersistentVolumeAccessMode, allowed bool) {
		if allowed || slices.Contains(info.RequiredAccessModes, mode) {
			d.AccessModes = append(d.AccessModes, mode)
		}
	}
	allow(corev1.ReadWriteOnce, len(info.RequiredAccessModes) == 0)
	allow(corev1.ReadWriteMany, info.Capabilities[capRWX])
	allow(corev1.ReadOnlyMany, info.Capabilities[capROX])
	allow(corev1.ReadWriteOncePod, info.Capabilities[capRWOP])
	return nil
}

// applyClass follows e2e.test's order of precedence. A StorageClass document in the file comes before all three.
func (k e2eKeys) applyClass(d *Driver, at document.Place, folder string) error {
	switch from := k.StorageClass; {
	case d.class != nil:
	case from.FromName && d.Name == "":
		return at.Key("FromName").Errorf("needs DriverInfo.Name, to be the provisioner")
	case from.FromName:
		d.class = &storagev1.StorageClass{Provisioner: d.Name}
	case from.FromExistingClassName != "":
		// It is not checked: published files hold placeholders here, which --storage-class overrides.
		d.Class = from.FromExistingClassName
	case from.FromFile != "":
		d.readClassFile = func() (*storagev1.StorageClass, error) {
			return readClassFile(from.FromFile, folder, at.Key("FromFile"))
		}
	}
	return nil
}

func (k e2eKeys) applyTimeouts(d *Driver, at document.Place) error {
	stated := map[string]time.Duration{}
	for _, name := range slices.Sorted(maps.Keys(k.Timeouts)) {
		// e2e.test takes these names in any case.
		known := slices.IndexFunc(e2eTimeouts, func(known string) bool { return strings.EqualFold(known, name) })
		if known < 0 {
			return at.Key(name).Errorf("is an unknown key; %s", document.Suggest(name, e2eTimeouts))
		}
		stated[e2eTimeouts[known]] = time.Duration(k.Timeouts[name])
	}
	d.Timeouts = cluster.Timeouts{
		PodStart: stated["PodStart"], PodDelete: stated["PodDelete"],
		Provision: max(stated["ClaimProvision"], stated["ClaimBound"]), VolumeDelete: stated["PVDelete"],
	}
	return nil
}

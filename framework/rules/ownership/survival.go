package ownership

import "github.com/podproof/podproof/framework/rules"

// DataSurvives is what a mount that lacks the last pod's files breaks, whatever it did about ownership.
var DataSurvives = all.Add(rules.Documented("data-survives",
	"A persistent volume outlasts its pods: what one wrote is there for the next.").From("kubernetes.io/docs/concepts/storage/persistent-volumes"))

// CopyHoldsData is the same for a volume that was made from another.
var CopyHoldsData = all.Add(rules.Documented("copy-holds-data",
	"A clone, and a volume that is restored from a snapshot, start with the files of their source.").From(
	"kubernetes.io/docs/concepts/storage/volume-pvc-datasource", "kubernetes.io/docs/concepts/storage/volume-snapshots"))

// OwnershipKept is what lets OnRootMismatch skip a copy. No manual speaks of owners and modes there.
var OwnershipKept = all.Add(rules.Current("ownership-kept",
	"A clone, a restored snapshot and an expanded volume have the owners and modes that the volume had, those of its root too.").From(
	"csi-driver-host-path pkg/hostpath/hostpath.go: loadFromFilesystemVolume, loadFromSnapshot"))

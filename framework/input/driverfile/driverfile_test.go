package driverfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/storage"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

type modes = []corev1.PersistentVolumeAccessMode

func read(t *testing.T, text string) (Driver, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("d.yaml", []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read("d.yaml")
}

const own = `# Ours.
schemaVersion: 1
name: files.example.com
storageClass: files
accessModes: [RWX, ReadWriteOnce]
size: 100Gi
maxSize: 1Ti
mountGroup: false
rootSquash: true
serverOwnership: true
inlineVolumes:
  - attributes: {port: 2049, mode: 0770}
    secretName: login
timeouts: {podStart: 10m, provision: 90s}
knownFailures:
  - id: fsgroup/walk/fifo
    reason: >
      The server has
      no FIFOs.
`

func TestOwnKeysInEveryForm(t *testing.T) {
	want := Driver{
		Name: "files.example.com",
		Subject: storage.Subject{
			Class: "files", AccessModes: modes{corev1.ReadWriteMany, corev1.ReadWriteOnce},
			Bytes: 100 << 30, MaxBytes: 1 << 40, RootSquash: true, ServerOwnership: true,
			Inline: []corev1.CSIVolumeSource{{
				VolumeAttributes: map[string]string{"port": "2049", "mode": "0770"}, ReadOnly: new(false),
				NodePublishSecretRef: &corev1.LocalObjectReference{Name: "login"},
			}},
		},
		Timeouts:      cluster.Timeouts{PodStart: 10 * time.Minute, Provision: 90 * time.Second},
		KnownFailures: []KnownFailure{{ID: "fsgroup/walk/fifo", Reason: "The server has no FIFOs."}},
	}
	for name, text := range map[string]string{
		"plain":             own,
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(own, "\n", "\r\n"),
		"several documents": "---\n---\n" + strings.Replace(own, "timeouts", "---\nschemaVersion: 1\ntimeouts", 1),
		"JSON": `{"name": "files.example.com", "storageClass": "files", "accessModes": ["ReadWriteMany", "RWO"], "size": "100Gi",
			"maxSize": 1099511627776, "mountGroup": false, "rootSquash": true, "serverOwnership": true,
			"inlineVolumes": [{"attributes": {"port": 2049, "mode": "0770"}, "secretName": "login"}],
			"timeouts": {"podStart": "10m", "provision": "90s"},
			"knownFailures": [{"id": "fsgroup/walk/fifo", "reason": "The server has no FIFOs."}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			got, err := read(t, text)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			got.KnownFailures[0].Place = ""
			g.Expect(got).To(gomega.Equal(want))
		})
	}
}

const e2e = `ShortName: disk
StorageClass: {FromExistingClassName: fast, FromFile: absent.yaml}
SnapshotClass: {FromName: true}
ClientNodeName: worker-1
NodeSelectors: {disk: ssd}
DriverInfo:
  Name: disk.example.com
  SupportedSizeRange: {Max: 63.5Ti}
  SupportedFsType: {"ext4"}
  StressTestOptions: {NumPods: 3, NumSnapshots: 2}
  Capabilities: {fsGroup: true, RWX: false, readWriteOncePod: true, singleNodeVolume: true, teleportation: true}
InlineVolumes:
  - shared: true
  - {Attributes: {a: b}, ReadOnly: true}
Timeouts: {podstart: 15m, ClaimProvision: 8m, SnapshotCreate: 1h}
`

func TestAnE2EFileAsItIs(t *testing.T) {
	g := gomega.NewWithT(t)
	g.Expect(read(t, e2e)).To(gomega.Equal(Driver{
		Name: "disk.example.com",
		Subject: storage.Subject{
			Class: "fast", AccessModes: modes{corev1.ReadWriteOnce, corev1.ReadWriteOncePod},
			Bytes: 5 << 30, MaxBytes: 127 << 39, AppliesFSGroup: true, SingleNode: true,
			Offers: map[storage.Operation]bool{storage.Clone: false, storage.Snapshot: false, storage.Expansion: false},
			Inline: []corev1.CSIVolumeSource{{ReadOnly: new(false)}, {VolumeAttributes: map[string]string{"a": "b"}, ReadOnly: new(true)}},
		},
		NodeName: "worker-1", NodeSelector: map[string]string{"disk": "ssd"},
		Timeouts: cluster.Timeouts{PodStart: 15 * time.Minute, Provision: 8 * time.Minute},
		Notes:    []string{`d.yaml:11: the capability "teleportation" is unknown to podproof, and ignored`},
	}))
	g.Expect(read(t, "DriverInfo: {Name: a, RequiredAccessModes: [ReadWriteMany]}")).To(
		gomega.HaveField("AccessModes", modes{corev1.ReadWriteMany}))
}

func TestOwnKeysWin(t *testing.T) {
	g := gomega.NewWithT(t)
	got, err := read(t, "storageClass: slow\nsize: 2Gi\ntimeouts: {provision: 1m}\n---\n"+e2e)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(got.Class).To(gomega.Equal("slow"))
	g.Expect(got.Bytes).To(gomega.BeEquivalentTo(2 << 30))
	g.Expect(read(t, "inlineVolumes: [{fsType: xfs}]\n"+e2e)).To(gomega.HaveField("Inline", []corev1.CSIVolumeSource{{FSType: new("xfs"), ReadOnly: new(false)}}))
	g.Expect(read(t, "mountGroup: false\nDriverInfo: {Capabilities: {volumeMountGroup: true}}")).To(gomega.HaveField("MountGroup", false))
	g.Expect(got.Timeouts).To(gomega.Equal(cluster.Timeouts{PodStart: 15 * time.Minute, Provision: time.Minute}))
}

func TestTheClassToCreate(t *testing.T) {
	const class = "kind: StorageClass\napiVersion: storage.k8s.io/v1\nprovisioner: p\nparameters: {iops: 3000}\n" +
		"metadata: {name: x, creationTimestamp: null, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}\n"
	g, want := gomega.NewWithT(t), &storagev1.StorageClass{Provisioner: "p", Parameters: map[string]string{"iops": "3000"}}
	classOf := func(d Driver, err error) (*storagev1.StorageClass, error) {
		g.Expect(err).NotTo(gomega.HaveOccurred())
		return d.ClassToCreate()
	}
	g.Expect(classOf(Driver{}, nil)).To(gomega.BeNil())
	g.Expect(classOf(read(t, "size: 1Gi\n---\n"+class))).To(gomega.Equal(want))
	g.Expect(classOf(read(t, "StorageClass: {FromName: true}\nDriverInfo: {Name: p}"))).To(gomega.Equal(&storagev1.StorageClass{Provisioner: "p"}))
	_, err := classOf(read(t, "StorageClass:\n  FromFile: class.yaml"))
	g.Expect(err).To(gomega.MatchError(gomega.HavePrefix(`d.yaml:2: StorageClass.FromFile names "class.yaml", which is no file here`)))

	g.Expect(os.WriteFile("class.yaml", []byte(class), 0o644)).To(gomega.Succeed())
	path, err := filepath.Abs("d.yaml")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	t.Chdir(t.TempDir())
	g.Expect(classOf(Read(path))).To(gomega.Equal(want))
}

func TestEachVolumeOfATemplateIsItsOwnAndIsRetained(t *testing.T) {
	g := gomega.NewWithT(t)
	d, err := read(t, `name: p
persistentVolume:
  metadata: {name: live, uid: "1"}
  spec:
    capacity: {storage: 1Gi}
    persistentVolumeReclaimPolicy: Delete
    claimRef: {name: theirs}
    csi: {volumeHandle: "id-{{name}}", volumeAttributes: {dir: "/tests/{{name}}"}}
`)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, name := range []string{"a", "b"} {
		pv := d.HandMade(name)
		g.Expect(pv.Spec.CSI).To(gomega.Equal(&corev1.CSIPersistentVolumeSource{
			Driver: "p", VolumeHandle: "id-" + name, VolumeAttributes: map[string]string{"dir": "/tests/" + name},
		}))
		g.Expect(pv.Spec.PersistentVolumeReclaimPolicy).To(gomega.Equal(corev1.PersistentVolumeReclaimRetain))
		g.Expect(pv.Spec.ClaimRef).To(gomega.BeNil())
		g.Expect(pv.UID).To(gomega.BeEmpty())
	}
	g.Expect(d.Scratch).To(gomega.BeFalse())
	g.Expect(read(t, "scratch: true\npersistentVolume: {spec: {csi: {driver: p, volumeHandle: one}}}")).To(gomega.HaveField("Scratch", true))
}

func TestKnownFailures(t *testing.T) {
	g := gomega.NewWithT(t)
	d, err := read(t, "knownFailures:\n- {id: fsgroup/walk/*, reason: r}\n- {id: fsgroup/volume/locl, reason: s}")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	reason, known := d.KnownFailure("fsgroup/walk/a/b")
	g.Expect(known).To(gomega.BeTrue())
	g.Expect(reason).To(gomega.Equal("r"))
	_, known = d.KnownFailure("fsgroup/volume/local")
	g.Expect(known).To(gomega.BeFalse())
	g.Expect(d.CheckKnownFailures([]string{"fsgroup/walk/a", "fsgroup/volume/local"})).To(gomega.MatchError(
		`d.yaml:3: knownFailures: no case matches "fsgroup/volume/locl"; did you mean "fsgroup/volume/local"?`))
}

func TestMistakesNameThePlaceAndTheRightSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                                     "d.yaml: it says nothing",
		"- size: 1Gi":                                     "d.yaml:1: a driver file holds keys",
		"size: 1Gi\nrootSqash: true":                      `d.yaml:2: rootSqash is an unknown key; did you mean "rootSquash"?`,
		"DriverInfo:\n  Capabilitiez: {}":                 `d.yaml:2: DriverInfo.Capabilitiez is an unknown key; did you mean "Capabilities"?`,
		"DriverInfo:\n  Capabilities:\n    fsgroup: true": `d.yaml:3: DriverInfo.Capabilities.fsgroup is an unknown key; did you mean "fsGroup"?`,
		"Timeouts: {PodStrat: 1m}":                        `did you mean "PodStart"?`,
		"accessModes:\n- RWO\n- ReadWriteMnay":            `d.yaml:3: accessModes[1] cannot be "ReadWriteMnay"; did you mean "ReadWriteMany"?`,
		"size: 5GB":                                       `d.yaml:1: size cannot be "5GB"`,
		"size: 5":                                         `size cannot be "5"`,
		"size: 1e999999999":                               "size cannot be",
		"size: 2Gi\nmaxSize: 1Gi":                         "d.yaml:1: size makes the size of a claim, 2Gi, larger than the largest, 1Gi",
		"size: 1Gi\n---\nsize: 2Gi":                       "d.yaml:3: size is given twice; the other value is on line 1",
		"timeouts: {podStart: 300}":                       "timeouts.podStart cannot be \"300\": write a time above zero with its unit",
		"mountGroup: sure":                                "mountGroup must be true or false",
		"storageClass: a b":                               `storageClass cannot be "a b"`,
		"knownFailures:\n- id: a":                         "d.yaml:2: knownFailures[0] needs a reason",
		"schemaVersion: 2\nnovelty: 1":                    "use a newer podproof",
		"StorageClass: {FromName: true}":                  "needs DriverInfo.Name",
		"kind: Secret":                                    "d.yaml:1: kind must be StorageClass",
		"scratch: true":                                   "scratch means nothing without",
		"persistentVolume: {spec: {hostPath: {path: /}}}": "must be the template's one source",
		"persistentVolume: {spec: {csi: {driver: p, volumeHandle: live}}}": "names one fixed volume",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := read(t, text)
			gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.ContainSubstring(want)))
		})
	}
}

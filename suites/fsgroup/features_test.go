package fsgroup

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestAVolumeThatTheServerCutDownIsNotApplicable(t *testing.T) {
	for id, test := range map[string]struct {
		gate string
		cut  func(*corev1.VolumeSource)
	}{
		"image-volume/fs-group":   {"ImageVolume", func(v *corev1.VolumeSource) { *v = emptyDirSource(emptyDir, "") }},
		"empty-dir-mode/memory":   {"EmptyDirVolumeMode", func(v *corev1.VolumeSource) { v.EmptyDir.Mode = nil }},
		"volume-user/item":        {"AtomicWriteVolumeUserFields", func(v *corev1.VolumeSource) { v.Projected.Sources[1].ConfigMap.Items[0].User = nil }},
		"credential/trust-bundle": {"ClusterTrustBundleProjection", func(v *corev1.VolumeSource) { v.Projected.Sources[0].ClusterTrustBundle = nil }},
	} {
		g, trial := gomega.NewWithT(t), newTrial(find(t, id), nil)
		trial.source = trial.Volume.kind().build(trial.Volume, "name")
		live := []corev1.Volume{{VolumeSource: *trial.source.DeepCopy()}}
		g.Expect(trial.droppedVolume(live, 0)).To(gomega.Succeed(), id)
		test.cut(&live[0].VolumeSource)
		g.Expect(trial.droppedVolume(live, 0)).To(gomega.MatchError(gomega.HaveSuffix(test.gate)), id)
		g.Expect(trial.droppedVolume(nil, -1)).To(gomega.MatchError(gomega.HaveSuffix(test.gate)), id)
	}
}

func TestACertificateIsForTheKeyThatAskedForIt(t *testing.T) {
	g := gomega.NewWithT(t)
	public, private, _ := ed25519.GenerateKey(nil)
	stub, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, private)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	status, err := issue(stub, time.Now())
	g.Expect(err).NotTo(gomega.HaveOccurred())
	block, _ := pem.Decode([]byte(status.CertificateChain))
	g.Expect(x509.ParseCertificate(block.Bytes)).To(gomega.And(
		gomega.HaveField("PublicKey", public), gomega.HaveField("NotBefore", gomega.BeTemporally("==", status.NotBefore.Time))))
}

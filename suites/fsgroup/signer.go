package fsgroup

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
)

// signerName is that of the pod certificates and trust bundles. No bundle has it, so that file is empty.
const signerName = "podproof.dev/throwaway"

func (v volume) needsSigner() bool { return v.drawsOn(fromCertificate) }

// issueCertificates answers the requests of the batch's pod, which does not start before. Nothing trusts the key that signs them.
func (b *batch) issueCertificates(ctx context.Context) error {
	open := 0
	for _, t := range b.trials {
		open += len(slices.DeleteFunc(slices.Clone(t.Volume.Items), func(it item) bool { return it.From != fromCertificate }))
	}
	if open == 0 {
		return nil
	}
	b.Cluster.Note("The pod starts only once a signer has answered its PodCertificateRequest for " + signerName + ". A run does that, and the script does not.")
	if b.script != nil {
		return nil
	}
	requests := b.Cluster.API.CertificatesV1().PodCertificateRequests(b.namespace)
	err := cluster.Poll(ctx, b.node.Timeout(), func(ctx context.Context) (bool, error) {
		list, err := requests.List(ctx, metav1.ListOptions{FieldSelector: "spec.signerName=" + signerName + ",spec.podName=" + b.pod.Name})
		if err != nil {
			return false, err
		}
		for _, request := range list.Items {
			if request.Status.CertificateChain != "" {
				continue
			}
			if request.Status, err = issue(request.Spec.StubPKCS10Request, time.Now()); err == nil {
				_, err = requests.UpdateStatus(ctx, &request, metav1.UpdateOptions{})
			}
			if err != nil {
				return false, err
			}
			open--
		}
		return open <= 0, nil
	})
	if err != nil {
		return fmt.Errorf("issue the certificates of pod %s: %w", b.pod.Name, err)
	}
	return nil
}

// issue keeps to the API server's bounds: a life of an hour or more, and a refresh well inside it.
func issue(stub []byte, now time.Time) (status certificatesv1.PodCertificateRequestStatus, err error) {
	request, err := x509.ParseCertificateRequest(stub)
	if err != nil {
		return status, err
	}
	_, key, _ := ed25519.GenerateKey(nil) // The system's randomness cannot fail.
	start := now.Truncate(time.Second)
	template := &x509.Certificate{NotBefore: start, NotAfter: start.Add(2 * time.Hour)}
	leaf, err := x509.CreateCertificate(rand.Reader, template, template, request.PublicKey, key)
	status.CertificateChain = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf}))
	status.NotBefore, status.BeginRefreshAt, status.NotAfter = &metav1.Time{Time: start}, &metav1.Time{Time: start.Add(time.Hour)}, &metav1.Time{Time: template.NotAfter}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: certificatesv1.PodCertificateRequestConditionTypeIssued, Status: metav1.ConditionTrue, Reason: "Throwaway", Message: "Issued by podproof for one case.",
	})
	return status, err
}

package dns

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// dryRun offers the case's pod to the API server, which stores nothing.
func (s *site) dryRun(ctx context.Context, c testCase) cases.Outcome {
	info, err := s.cluster.API.Discovery().ServerVersion()
	if err != nil {
		return failed(c, fmt.Errorf("read the API server's version: %w", err))
	}
	server, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return failed(c, fmt.Errorf("read the API server's version: %w", err))
	}
	settings := s.podFor(c.Pod, "")
	pod, err := s.clientPod("dry-run", settings, cluster.RoleShell)
	if err != nil {
		return failed(c, err)
	}
	field, rule := resolver.Refusal(settings, server)
	outcome := s.expectation(c, rule, admissionFacts(field))

	_, err = s.cluster.API.CoreV1().Pods(s.namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	refused, err := refusedField(err)
	if err != nil {
		return failed(c, fmt.Errorf("offer a pod to the API server: %w", err))
	}
	outcome.Observed = admissionFacts(refused)
	return outcome
}

// refusedField returns the field that the API server found invalid, without an index. Any other error stays one.
func refusedField(err error) (string, error) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		return "", err
	}
	field, _, _ := strings.Cut(status.ErrStatus.Details.Causes[0].Field, "[")
	return field, nil
}

func admissionFacts(refusedField string) results.Facts {
	if refusedField == "" {
		return results.Facts{factAPI: "accepts the pod"}
	}
	return results.Facts{factAPI: "refuses " + refusedField}
}

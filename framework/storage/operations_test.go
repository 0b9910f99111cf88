package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

func TestOnlyWhatIsDeclaredIsTried(t *testing.T) {
	class := func(name, driver, policy, isDefault string) string {
		return fmt.Sprintf(`{"metadata": {"name": %q, "annotations": {%q: %q}}, "driver": %q, "deletionPolicy": %q}`, name, defaultSnapshotClass, isDefault, driver, policy)
	}
	others := class("a", "other", "Delete", "true")
	classes := strings.Join([]string{others, class("b", "d", "Delete", ""), class("c", "d", "Retain", "true")}, ",")
	all, own := map[Operation]bool{Clone: true, Snapshot: true, Expansion: true}, SnapshotClass{Name: "podproof-run-snapshots", New: true}
	for name, test := range map[string]struct {
		subject        Subject
		allows, notCSI bool
		status         int
		classes        string
		// want has a word for each of Operations.
		want   string
		chosen SnapshotClass
	}{
		"nothing is declared":      {status: http.StatusNotFound, want: "no no no"},
		"classes may not be read":  {status: http.StatusForbidden, want: "no no no"},
		"another driver's class":   {classes: others, want: "no no no"},
		"the cluster shows two":    {allows: true, classes: classes, want: "no yes yes", chosen: SnapshotClass{Name: "c", Retains: true}},
		"not CSI":                  {allows: true, notCSI: true, want: "no no no"},
		"the file denies them":     {subject: Subject{Offers: map[Operation]bool{Snapshot: false, Expansion: false}}, allows: true, classes: classes, want: "no no no"},
		"the file's own classes":   {subject: Subject{Offers: all}, want: "yes yes yes", chosen: own},
		"parameters for a class":   {subject: Subject{Offers: all, SnapshotParameters: map[string]string{"a": "b"}}, classes: classes, want: "yes yes yes", chosen: own},
		"an existing, fixed class": {subject: Subject{Class: "c", Offers: all}, status: http.StatusNotFound, want: "yes lacking no"},
		"a named snapshot class":   {subject: Subject{Offers: all, SnapshotClass: "b"}, classes: classes, want: "yes yes yes", chosen: SnapshotClass{Name: "b"}},
		"a misnamed one":           {subject: Subject{Offers: all, SnapshotClass: "a"}, classes: classes, want: "yes lacking yes"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(max(test.status, http.StatusOK))
				fmt.Fprintf(w, `{"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshotClassList", "items": [%s]}`, test.classes)
			}))
			defer server.Close()
			g, c := gomega.NewWithT(t), cluster.Offline(cluster.Options{RunID: "run"})
			c.Dynamic = dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL})
			f := &Findings{Driver: results.Driver{Name: "d", NotCSI: test.notCSI}, class: &storagev1.StorageClass{}}
			if test.allows {
				f.class.AllowVolumeExpansion = new(true)
			}
			g.Expect(New(c, Options{Subject: &test.subject}).readOperations(t.Context(), f)).To(gomega.Succeed())
			for i, word := range strings.Fields(test.want) {
				obstacle := f.Obstacles[Operations()[i]]
				g.Expect(errors.As(obstacle, new(NotOfferedError))).To(gomega.Equal(word == "no"), "%s: %v", Operations()[i], obstacle)
				g.Expect(errors.As(obstacle, new(cluster.UnavailableError))).To(gomega.Equal(word == "lacking"), "%s: %v", Operations()[i], obstacle)
			}
			g.Expect(f.SnapshotClass).To(gomega.Equal(test.chosen))
		})
	}
}

func TestWhatNoControllerTakesUpIsNotOffered(t *testing.T) {
	c := cluster.Offline(cluster.Options{Timeouts: cluster.Timeouts{Provision: 4 * operationInterval}})
	err := New(c, Options{Subject: &Subject{}}).awaitOperation(t.Context(), Expansion, &corev1.PersistentVolumeClaim{},
		func(context.Context) (begun, done bool, _ error) { return false, false, nil })
	gomega.NewWithT(t).Expect(err).To(gomega.And(gomega.BeAssignableToTypeOf(NotOfferedError("")), gomega.MatchError(gomega.ContainSubstring("`expansion: true`"))))
}

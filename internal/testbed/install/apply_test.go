package install

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAReplicaOfTheLastInstallIsNotReady(t *testing.T) {
	for status, want := range map[string]bool{
		`"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1`: true,
		`"replicas": 2, "updatedReplicas": 2, "readyReplicas": 1`: true,
		`"replicas": 1, "readyReplicas": 1`:                       false,
		`"replicas": 2, "updatedReplicas": 1, "readyReplicas": 1`: false,
	} {
		var live unstructured.Unstructured
		if err := live.UnmarshalJSON([]byte(`{"kind": "StatefulSet", "spec": {"replicas": 2}, "status": {` + status + `}}`)); err != nil {
			t.Fatal(err)
		}
		if got := ready(&live); got != want {
			t.Errorf("with %s, ready is %t", status, got)
		}
	}
}

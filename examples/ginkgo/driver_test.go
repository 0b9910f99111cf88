// This example runs podproof's cases for a storage class inside a Ginkgo suite of your own:
//
//	go test ./examples/ginkgo -timeout 1h -args -cluster FILE -class NAME
package example_test

import (
	"flag"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/suites"
)

var (
	kubeconfig = flag.String("cluster", "", "the kubeconfig of the cluster to test")
	class      = flag.String("class", "", "the storage class to test")
	namespace  = flag.String("namespace", "", "a prepared namespace (default new ones)")
	shell      = flag.String("shell", "docker.io/library/busybox:1.37.0", "the pods' image")
	focus      = flag.String("focus", "fsgroup/class/*", "the cases to run")
)

func TestMyDriver(t *testing.T) {
	if *kubeconfig == "" {
		t.Skip("name a cluster with -args -cluster FILE -class NAME")
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "my driver")
}

var _ = Describe("my driver", func() {
	// Your own specs go here, beside podproof's.

	suites.Describe("fsGroup", suites.Target{
		Config: func() *rest.Config {
			config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
			Expect(err).NotTo(HaveOccurred())
			return config
		},
		Options: cluster.Options{
			Namespace:   *namespace,
			Images:      map[cluster.Role]string{cluster.RoleShell: *shell},
			Tolerations: []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}},
		},
		Subject:   &storage.Subject{Class: *class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}},
		Selection: results.Selection{Focus: []string{*focus}},
	})
})

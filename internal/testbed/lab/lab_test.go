package lab

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"

	"github.com/podproof/podproof/fixtures"
	kindconfigs "github.com/podproof/podproof/kind-configs"
)

// What the patch brings, and stock kindest/node must not get.
var labOnly = []string{"cgroupfs", "cgroupRoot", "nftables", "disableDefaultCNI", "imageTag", "/kind/images", SharedDirectory}

func TestOnlyThePatchCarriesTheLab(t *testing.T) {
	g := gomega.NewWithT(t)
	for _, profile := range []string{kindconfigs.SingleNode, kindconfigs.MultiNode} {
		config, err := kindconfigs.Load(profile)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		stock, err := yaml.Marshal(config)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(patch(config, releases[DefaultMinor], "/archives", t.TempDir())).To(gomega.Succeed())
		patched, err := yaml.Marshal(config)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		for _, word := range labOnly {
			g.Expect(string(stock)).NotTo(gomega.ContainSubstring(word))
			g.Expect(string(patched)).To(gomega.ContainSubstring(word))
		}
	}
	g.Expect(fs.WalkDir(fixtures.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fixtures.Files.ReadFile(path)
		for _, word := range labOnly {
			// The bastion's packet filter is a package of that name, and not kube-proxy's mode.
			if path != "bastion/Containerfile" || word != "nftables" {
				g.Expect(string(text)).NotTo(gomega.ContainSubstring(word), path)
			}
		}
		return err
	})).To(gomega.Succeed())
}

func TestAConfigThatTheLabWouldOverrideIsRefused(t *testing.T) {
	g := gomega.NewWithT(t)
	for key, network := range map[string]v1alpha4.Networking{
		"podSubnet": {PodSubnet: "10.1.0.0/16"}, "kubeProxyMode": {KubeProxyMode: v1alpha4.IPVSProxyMode}, "apiServerAddress": {APIServerAddress: "0.0.0.0"},
	} {
		g.Expect(Check(&v1alpha4.Cluster{Networking: network})).To(gomega.MatchError(gomega.HaveSuffix("remove " + key)))
	}
	g.Expect(Check(&v1alpha4.Cluster{Networking: v1alpha4.Networking{APIServerAddress: "127.0.0.1"}})).To(gomega.Succeed())
}

func requirements(goMod string) map[string]string {
	versions := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(?:\t|require )(?:\S+ => )?(\S+) (v\S+)`).FindAllStringSubmatch(goMod, -1) {
		versions[match[1]] = match[2]
	}
	return versions
}

func TestToolVersionsAreTheOnesBuilt(t *testing.T) {
	g := gomega.NewWithT(t)
	tools := requirements(embedded("tools/go.mod.txt"))
	g.Expect(tools).To(gomega.HaveKeyWithValue("github.com/containerd/containerd/v2", gomega.HavePrefix("v2.")))
	g.Expect(tools).To(gomega.HaveKeyWithValue("github.com/kubernetes-csi/external-provisioner/v6", provisionerVersion))
	g.Expect(tools).To(gomega.HaveKeyWithValue("github.com/kubernetes-csi/node-driver-registrar", registrarVersion))

	own, err := os.ReadFile("../../../go.mod")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(tools["k8s.io/client-go"]).To(gomega.Equal(requirements(string(own))["k8s.io/client-go"]),
		"a second client-go adds minutes to a cold build")
}

func TestDownloadRefusesOtherContent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("abc")) }))
	defer server.Close()
	t.Setenv(condaChannelVariable, server.URL)
	g, target := gomega.NewWithT(t), filepath.Join(t.TempDir(), "file")
	const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	g.Expect(download(t.Context(), "file", abc, target)).To(gomega.Succeed())
	g.Expect(download(t.Context(), "file", "00", target)).To(gomega.MatchError("its SHA-256 is " + abc + ", not 00"))
}

func TestQEMUArguments(t *testing.T) {
	g := gomega.NewWithT(t)
	join := Join{NodeName: "n", Index: 1, ControlPlane: netip.MustParseAddr("10.231.0.7")}
	cpu, err := parseCPU("flags\t\t: fpu svm_lock sse2\nbogomips\t: 4890.82\n")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	line := strings.Join(qemuArguments(Machine{disk: "/a,b/disk.img"}, join, "/logs", cpu), " ")
	g.Expect(line).To(gomega.ContainSubstring("tsc_early_khz=2445410 "))
	g.Expect(line).To(gomega.ContainSubstring("podproof.address=10.231.0.135 "))
	g.Expect(line).To(gomega.ContainSubstring("ifname=emulated1 -device virtio-net-pci,netdev=lab,romfile=,mac=52:54:00:00:00:87"))
	g.Expect(line).To(gomega.ContainSubstring("snapshot=on,cache=unsafe,file=/a,,b/disk.img"))
	g.Expect(line).To(gomega.ContainSubstring(" maxcpus=1 "))
	g.Expect(line).NotTo(gomega.ContainSubstring("kvm"))
}

package platform

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/storage"
)

// access is how a client is told to reach the API server.
type access struct{ server, proxyVariable, proxyURL string }

// Each way of naming the proxy uses another of the names in the API server's certificate, which tells them apart in the log.
const byVariable, byKubeconfig = "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"

// sample uses watches and exec throughout, logs for the DNS traces, and the kubelet's metrics for the walk.
var sample = []string{
	"--focus", "fsgroup/class/policy", "--focus", "dns/ndots-5/glibc/svc-ns", "--focus", "scale/class/always/1000", "--files", "1000",
}

// ending is what a run of the command left.
type ending struct {
	code   int
	stderr string
	run    results.Run
}

// command runs podproof as its user would. It has to be another process, because Go reads HTTPS_PROXY once.
func (p *private) command(ctx context.Context, how access, args ...string) (ending, error) {
	if build, ok := debug.ReadBuildInfo(); !ok || !strings.HasSuffix(build.Path, "/cmd/podproof") {
		return ending{}, cluster.UnavailableError("it runs the podproof command; use `podproof run --suite platform`")
	}
	self, err := os.Executable()
	if err != nil {
		return ending{}, err
	}
	dir, err := os.MkdirTemp("", "podproof-bastion-")
	if err != nil {
		return ending{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(p.kubeconfig(how), kubeconfig); err != nil {
		return ending{}, fmt.Errorf("write a kubeconfig: %w", err)
	}
	child := exec.CommandContext(ctx, self, slices.Concat([]string{"run", "--kubeconfig", kubeconfig, "--out", filepath.Join(dir, "out"), "-o", "json"}, args)...)
	child.Env = append(slices.DeleteFunc(os.Environ(), steersTheChild), "HTTPS_PROXY="+how.proxyVariable)
	var stderr strings.Builder
	child.Stderr = &stderr
	stdout, err := child.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited()) {
		return ending{}, fmt.Errorf("run podproof: %w", err)
	}
	ended := ending{code: child.ProcessState.ExitCode(), stderr: stderr.String()}
	if len(stdout) > 0 {
		if err := json.Unmarshal(stdout, &ended.run); err != nil {
			return ending{}, fmt.Errorf("read what podproof printed: %w", err)
		}
	}
	return ended, nil
}

func steersTheChild(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return strings.HasSuffix(name, "_PROXY") || strings.HasPrefix(name, "PODPROOF_INTERNAL_")
}

func (p *private) kubeconfig(how access) clientcmdapi.Config {
	tls := p.restConfig().TLSClientConfig
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: how.server, ProxyURL: how.proxyURL, CertificateAuthorityData: tls.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: tls.CertData, ClientKeyData: tls.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}

// runDirectly goes by the port that kind published, which leads to the filter.
func runDirectly(ctx context.Context, p *private) (results.Facts, error) {
	started := time.Now()
	ended, err := p.command(ctx, access{server: p.restConfig().Host}, "--storage-class", "standard")
	return results.Facts{
		"exit code": strconv.Itoa(ended.code), "within 15 s": strconv.FormatBool(time.Since(started) < 15*time.Second),
		"suggests a proxy": strconv.FormatBool(strings.Contains(ended.stderr, "HTTPS_PROXY") && strings.Contains(ended.stderr, "proxy-url")),
	}, err
}

// sampleVolume brings a class with it, of a driver that is private to the key.
func sampleVolume(key string) storage.Spec {
	return storage.Spec{Kind: storage.CSIDynamic, Driver: storage.Driver{Backing: storage.BackingDirectory, Policy: storage.PolicyFile, Private: key}}
}

// prepareSample makes classes for the sample. It must run before the filter closes, since it needs exec.
func (p *private) prepareSample(ctx context.Context) error {
	p.sample, p.classes = slices.Clone(sample), map[string]string{}
	for i, way := range []string{byVariable, byKubeconfig} {
		volume, err := p.Storage.Create(ctx, p.namespace, sampleVolume(name+strconv.Itoa(i)))
		if err != nil {
			return err
		}
		p.classes[way] = volume.PV.Spec.StorageClassName
	}
	for _, role := range []cluster.Role{cluster.RoleShell, cluster.RoleGlibc} {
		image, err := p.Cluster.Image(role)
		if err != nil {
			return err
		}
		p.sample = append(p.sample, "--image", fmt.Sprintf("%s=%s", role, image))
	}
	// The nodes have this image already.
	coreDNS, err := p.Cluster.API.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("find the CoreDNS image: %w", err)
	}
	p.sample = append(p.sample, "--image", fmt.Sprintf("%s=%s", cluster.RoleCoreDNS, coreDNS.Spec.Template.Spec.Containers[0].Image))
	return nil
}

func runThroughProxy(way string) observation[*private] {
	return func(ctx context.Context, p *private) (results.Facts, error) {
		address := fmt.Sprintf("%s:%d", way, p.api.Port())
		how := access{server: "https://" + address, proxyURL: p.tunnel.String()}
		if way == byVariable {
			how.proxyVariable, how.proxyURL = how.proxyURL, ""
		}
		var ended ending
		carried, err := p.logged(ctx, "CONNECT "+address, func() (err error) {
			ended, err = p.command(ctx, how, append([]string{"--storage-class", p.classes[way]}, p.sample...)...)
			return err
		})
		facts := results.Facts{"exit code": strconv.Itoa(ended.code), factCarried: carried}
		if ended.code != 0 {
			facts["output"] = ended.stderr
		}
		for _, record := range ended.run.Cases {
			suite, _, _ := strings.Cut(record.ID, "/")
			if facts[suite] = string(record.Verdict); record.Verdict != results.Pass {
				facts[suite] += ": " + record.Reason
			}
		}
		for _, timing := range ended.run.Timings {
			facts["walk timed by"] = timing.Method
		}
		return facts, err
	}
}

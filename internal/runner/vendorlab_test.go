package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/internal/testbed/images"
	"github.com/podproof/podproof/internal/testbed/install"
	"github.com/podproof/podproof/internal/testbed/kindcluster"
	"github.com/podproof/podproof/internal/testbed/lab"
)

// vendorLab is a kind cluster that the built command meets as a vendor's: through a kubeconfig, with tainted nodes,
// a restricted namespace and the account of deploy/rbac.yaml. The lab driver plays the vendor's.
type vendorLab struct {
	dir    string
	config *rest.Config
	admin  *cluster.Cluster
	nodes  []kindcluster.Node
	// asAdmin and asAccount are kubeconfigs. The account's token comes from a credential plugin.
	asAdmin, asAccount, token string
}

const (
	mirror = "mirror.example"
	taint  = "dedicated=storage:NoSchedule"
)

// vendorDriver fills in testdata/vendor-driver.yaml.tmpl.
type vendorDriver struct {
	Name, Policy, Reclaim, Binding, Parameter, Fault string
	MountGroup, Attaches                             bool
}

// Directory is shared by the nodes of a lab, and is a plain directory on any other node.
func (d vendorDriver) Directory() string { return path.Join(lab.SharedDirectory, "vendor", d.Name) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (l *vendorLab) write(t *testing.T, name, content string) string {
	t.Helper()
	file := filepath.Join(l.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return file
}

func (l *vendorLab) manifests(t *testing.T, d vendorDriver) string {
	t.Helper()
	var text strings.Builder
	if err := must(template.ParseFiles("testdata/vendor-driver.yaml.tmpl")).Execute(&text, d); err != nil {
		t.Fatal(err)
	}
	return l.write(t, "driver/"+d.Name+".yaml", text.String())
}

// newVendorLab has podproof create the cluster and install the driver, as for a vendor without one, and then takes it over.
func newVendorLab(t *testing.T, first vendorDriver, twoNodes bool) *vendorLab {
	t.Helper()
	g, ctx, l := gomega.NewWithT(t), t.Context(), &vendorLab{dir: t.TempDir()}
	options := must(DefaultOptions())
	options.Progress = func(message string) { t.Log(message) }
	options.Images, _ = options.Images.Resolve(ctx)
	profile := "single-node"
	if twoNodes && options.Images == testbed.ImagesLocal {
		profile = "multi-node"
	}

	l.manifests(t, first)
	l.write(t, "driver/common.yaml", string(must(os.ReadFile("testdata/vendor-common.yaml"))))
	l.write(t, "driver/kustomization.yaml", "resources: ["+first.Name+".yaml, common.yaml]")
	created := l.run(t, "run", "--keep", "--kind-config", profile, "--focus", "fsgroup/class/non-root-write",
		"--install", filepath.Join(l.dir, "driver"), "--load-image", l.archive(t, options))
	name := regexp.MustCompile(`podproof cleanup (podproof-\w+)`).FindStringSubmatch(created.stderr)
	g.Expect(name).NotTo(gomega.BeEmpty(), created.String())
	t.Cleanup(func() {
		g.Expect(testbed.Cleanup(context.WithoutCancel(ctx), options.CacheDir, name[1:], options.Progress)).To(gomega.Succeed())
	})
	// The run has ended, and the kubeconfig that it printed still leads to the cluster.
	printed := must(clientcmd.BuildConfigFromFlags("", regexp.MustCompile(`kubeconfig: (.+)`).FindStringSubmatch(created.stderr)[1]))
	g.Expect(cluster.Connect(ctx, printed, cluster.Options{Owned: true})).NotTo(gomega.BeNil())
	options.Reuse = name[1]
	kept := must(testbed.OpenKind(ctx, options.Options, nil))
	t.Cleanup(func() { g.Expect(kept.Close(ctx)).To(gomega.Succeed()) })
	g.Expect(created.code).To(gomega.Equal(0), created.String())
	g.Expect(created.stdout).To(gomega.ContainSubstring("Driver " + first.Name + ".vendor.example, class " + first.Name))

	var err error
	l.config, l.nodes, err = kept.Attach(ctx)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	l.config.QPS, l.config.WarningHandler = -1, rest.NoWarnings{}
	l.admin = must(cluster.Connect(ctx, l.config, cluster.Options{Owned: true}))
	l.apply(t, "../../deploy/rbac.yaml")
	for _, node := range l.nodes {
		patch := []byte(`{"spec":{"taints":[{"key":"dedicated","value":"storage","effect":"NoSchedule"}]}}`)
		must(l.admin.API.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}))
	}
	l.token = must(l.admin.API.CoreV1().ServiceAccounts("podproof").CreateToken(ctx, "podproof", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	const execAPI = "client.authentication.k8s.io/v1"
	credential := l.write(t, "credential.json", fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, execAPI, l.token))
	l.asAccount = l.kubeconfig(t, "account", "podproof", &clientapi.AuthInfo{
		Exec: &clientapi.ExecConfig{APIVersion: execAPI, Command: "cat", Args: []string{credential}, InteractiveMode: clientapi.NeverExecInteractiveMode},
	})
	l.asAdmin = l.kubeconfig(t, "admin", "", &clientapi.AuthInfo{ClientCertificateData: l.config.CertData, ClientKeyData: l.config.KeyData})
	return l
}

func (l *vendorLab) kubeconfig(t *testing.T, name, namespace string, user *clientapi.AuthInfo) string {
	t.Helper()
	return l.write(t, name+".kubeconfig", string(must(clientcmd.Write(clientapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*clientapi.Cluster{name: {Server: l.config.Host, CertificateAuthorityData: l.config.CAData}},
		AuthInfos:      map[string]*clientapi.AuthInfo{name: user},
	}))))
}

// archive holds the driver's images, and the stock ones under the names that --registry gives them.
func (l *vendorLab) archive(t *testing.T, o Options) string {
	t.Helper()
	roles := []cluster.Role{cluster.RoleShell, cluster.RoleHelper, cluster.RoleProvisioner, cluster.RoleRegistrar}
	pods := must(must(testbed.OpenKind(t.Context(), o.Options, []cases.Info{{Images: roles}})).GetImages(t.Context()))
	var list []images.Image
	for role, name := range map[cluster.Role]string{
		cluster.RoleHelper: "vendor.example/driver:latest", cluster.RoleProvisioner: "vendor.example/provisioner:v1",
		cluster.RoleRegistrar: "vendor.example/registrar:v1", cluster.RoleShell: cluster.PulledImages(mirror)[cluster.RoleShell],
	} {
		list = append(list, images.Image{Name: name, Content: pods[role].Content})
	}
	return l.save(t, "images.tar", list...)
}

func (l *vendorLab) save(t *testing.T, name string, list ...images.Image) string {
	t.Helper()
	file := must(os.Create(filepath.Join(l.dir, name)))
	if err := errors.Join(images.WriteArchive(file, list...), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func (l *vendorLab) apply(t *testing.T, paths ...string) {
	t.Helper()
	if err := must(install.Read(t.Context(), paths, nil, chart.Options{})).Apply(t.Context(), l.admin); err != nil {
		t.Fatal(err)
	}
}

// ended is a command that has run. out is its results folder.
type ended struct {
	code                int
	stdout, stderr, out string
}

func (e ended) String() string { return e.stderr + e.stdout }

func (e ended) results() (run results.Run) {
	// A run that left none has no cases, which its test then shows.
	text, _ := os.ReadFile(filepath.Join(e.out, results.FileName))
	_ = json.Unmarshal(text, &run)
	return run
}

func (e ended) ids(verdict results.Verdict) []string {
	var ids []string
	for _, c := range e.results().Cases {
		if c.Verdict == verdict {
			ids = append(ids, strings.TrimPrefix(c.ID, "fsgroup/class/"))
		}
	}
	return ids
}

// program is what `make build` made, since a run has to be a process that can be killed.
func program() string {
	return must(filepath.Abs(cmp.Or(os.Getenv("PODPROOF_BIN"), "../../bin/podproof")))
}

func (l *vendorLab) start(t *testing.T, args ...string) (process *os.Process, wait func() ended) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	if args[0] == "run" {
		args = append(slices.Clip(args), "--out", out)
	}
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program(), args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		t.Fatalf("%v; run `make build` first", err)
	}
	return command.Process, func() ended {
		_ = command.Wait() // The exit code says it.
		e := ended{command.ProcessState.ExitCode(), stdout.String(), stderr.String(), out}
		t.Logf("podproof %s: exit %d\n%s", strings.Join(args, " "), e.code, e)
		return e
	}
}

func (l *vendorLab) run(t *testing.T, args ...string) ended {
	t.Helper()
	_, wait := l.start(t, args...)
	return wait()
}

// onClass is what a vendor types here: the two flags, and those for the taint and the air gap.
func onClass(kubeconfig, class string, more ...string) []string {
	return append([]string{"run", "--kubeconfig", kubeconfig, "--storage-class", class, "--toleration", taint, "--registry", mirror}, more...)
}

// state lists every object of the cluster but its events, and the directories in which the drivers keep volumes.
func (l *vendorLab) state(t *testing.T) []string {
	t.Helper()
	client := must(metadata.NewForConfig(l.config))
	var lines []string
	for _, group := range must(l.admin.API.Discovery().ServerPreferredResources()) {
		for _, kind := range group.APIResources {
			if !slices.Contains(kind.Verbs, "list") || kind.Name == "events" || kind.Name == "componentstatuses" {
				continue
			}
			resource := must(schema.ParseGroupVersion(group.GroupVersion)).WithResource(kind.Name)
			for _, object := range must(client.Resource(resource).List(t.Context(), metav1.ListOptions{})).Items {
				line := fmt.Sprint(kind.Name, " ", object.Namespace, "/", object.Name, " ", object.UID, " ", object.Generation, " ", object.Labels)
				// Nothing else writes to these, so any write shows.
				if slices.Contains([]string{"csidrivers", "storageclasses", "persistentvolumes", "persistentvolumeclaims", "configmaps"}, kind.Name) {
					line += " " + object.ResourceVersion
				}
				lines = append(lines, line)
			}
		}
	}
	stored := must(l.nodes[0].Output(t.Context(), nil, "find", vendorDriver{}.Directory(), "-mindepth", "2", "-maxdepth", "2"))
	return append(lines, strings.Fields(stored)...)
}

package testbed

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cleanup"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/framework/timeouts"
	"github.com/podproof/podproof/internal/testbed/doctor"
	"github.com/podproof/podproof/internal/testbed/kindcluster"
	"github.com/podproof/podproof/internal/testbed/lab"
	kindconfigs "github.com/podproof/podproof/kind-configs"
)

// Kind is a kind cluster of podproof's own, new or kept. Its fields fill in as Start gets further.
type Kind struct {
	description
	options Options
	runID   string
	config  *v1alpha4.Cluster
	release lab.Kubernetes
	images  runImages
	dir     *clusterDir
	nodes   []kindcluster.Node
	kernel  kindcluster.Kernel
	nfs     nfsNodes
	undo    cleanup.Stack
}

// OpenKind settles the options, and locks the cluster to reuse.
func OpenKind(ctx context.Context, o Options, selected []cases.Info) (_ *Kind, err error) {
	k := &Kind{runID: strings.ToLower(rand.Text()[:6])}
	if o.Reuse != "" {
		if k.dir, err = openClusterDir(o.CacheDir, o.Reuse); err != nil {
			return nil, err
		}
		k.onClose(func(context.Context) error { return k.dir.lock.Unlock() })
		o.Images, o.Kubernetes, o.Binaries, o.Keep = k.dir.Images, k.dir.Kubernetes, k.dir.Binaries, true
	} else if err := o.choosePath(ctx); err != nil {
		return nil, cluster.BadInput("%w", err)
	}
	k.options, k.selected, k.environment.Images = o, selected, map[string]string{}
	if o.Kubernetes != "" {
		// A cluster that never starts is still known by its version.
		k.environment.Kubernetes = "v" + o.Kubernetes
	}
	k.release, err = o.labKubernetes(ctx)
	if err := errors.Join(k.readConfig(), o.checkImages(), err); err != nil {
		return nil, errors.Join(cluster.BadInput("%w", err), k.Close(ctx))
	}
	return k, nil
}

// readConfig takes the user's kind config, or the smallest profile that the cases fit on.
func (k *Kind) readConfig() (err error) {
	profile := kindconfigs.SingleNode
	if k.needsSecondNode(k.mayEmulate() && !doctor.HasNFSClient()) {
		profile = kindconfigs.MultiNode
	}
	k.config, err = kindcluster.Config(cmp.Or(k.options.KindConfig, profile))
	if err == nil && k.options.Images == ImagesLocal {
		err = lab.Check(k.config)
	}
	if err != nil {
		return fmt.Errorf("--kind-config: %w", err)
	}
	return nil
}

func (k *Kind) Outline() []string {
	return []string{"run " + inert.Count(len(k.selected), "case") + " on a kind cluster of podproof's own"}
}

// Close saves the logs, and then removes NFS's clients, claims, drivers and server, the emulated workers, and the cluster.
func (k *Kind) Close(ctx context.Context) error { return k.undo.Run(ctx) }

// onClose adds steps that Close takes in this order, before those added earlier.
func (k *Kind) onClose(steps ...func(context.Context) error) {
	for _, step := range slices.Backward(steps) {
		k.undo.Push(timeouts.TeardownStep, step)
	}
}

func (k *Kind) Start(ctx context.Context) (cases.Env, error) {
	o := &k.options
	needs := doctor.Needs{Lab: o.Images == ImagesLocal, EmulatedNode: k.mayEmulate(), Files: o.Files, CacheDir: o.CacheDir}
	if err := doctor.Err(doctor.Host(ctx, needs)); err != nil {
		return cases.Env{}, err
	}
	if _, err := k.GetImages(ctx); err != nil {
		return cases.Env{}, err
	}
	if k.images.labNFSPlugin && k.selects(cases.LabelNFS) {
		o.Progress("podproof's lab driver stands in for csi-driver-nfs; --image nfsplugin=ARCHIVE supplies the real one")
	}
	// However far this gets, the logs are saved before anything is removed.
	defer k.onClose(k.saveLogs)
	for _, step := range []func(context.Context) error{k.enter, k.create, k.connect, k.awaitNodes, k.installDriver} {
		if err := step(ctx); err != nil {
			return cases.Env{}, err
		}
	}
	return k.env, nil
}

// enter claims a folder for a new cluster, and opens the engine.
func (k *Kind) enter(ctx context.Context) error {
	o := &k.options
	if o.Reuse == "" {
		k.dir = clusterDirAt(o.CacheDir, "podproof-"+k.runID)
		if err := k.dir.create(clusterRecord{Images: o.Images, Engine: k.images.engine.Name, Kubernetes: o.Kubernetes, Binaries: o.Binaries}); err != nil {
			return err
		}
	}
	k.onClose(k.keepOrRemove)
	if err := k.dir.enter(ctx); err != nil {
		return err
	}
	k.environment.ImagePath, k.environment.Images = string(o.Images), k.images.origins()
	k.environment.Engine = k.dir.engine.Name + " " + k.dir.engine.Version
	return nil
}

// keepOrRemove keeps no new cluster that never answered.
func (k *Kind) keepOrRemove(ctx context.Context) error {
	if k.options.Reuse != "" || k.env.Cluster != nil && (k.options.Keep || len(k.env.Storage.Kept()) > 0) {
		return k.dir.keep(k.options.Progress)
	}
	return k.dir.remove(ctx, k.options.Progress)
}

func (k *Kind) create(ctx context.Context) error {
	if k.options.Reuse != "" {
		return nil
	}
	if k.images.lab != nil {
		if err := k.images.lab.Adapt(ctx, k.dir.sandbox, k.config); err != nil {
			return err
		}
	}
	if err := k.loadNodeImage(ctx); err != nil {
		return fmt.Errorf("get the node image: %w", err)
	}
	k.options.Progress(fmt.Sprintf("creating kind cluster %s (%s, nodes: %d)", k.dir.name, k.dir.engine.Name, len(k.config.Nodes)))
	return k.dir.kind.Create(ctx, k.config, k.images.node.Name)
}

// Attach returns the way to the API server of a cluster that stands, and its nodes' containers.
func (k *Kind) Attach(ctx context.Context) (config *rest.Config, nodes []kindcluster.Node, err error) {
	if err := k.dir.enter(ctx); err != nil {
		return nil, nil, err
	}
	if nodes, err = k.dir.kind.Nodes(); err != nil {
		return nil, nil, err
	}
	if err := k.dir.expose(ctx, k.options.Progress); err != nil {
		return nil, nil, err
	}
	config, err = clientcmd.BuildConfigFromFlags("", k.dir.kubeconfig())
	return config, nodes, err
}

// connect makes the cases' Env.
func (k *Kind) connect(ctx context.Context) error {
	o := &k.options
	config, nodes, err := k.Attach(ctx)
	if err != nil {
		return err
	}
	if k.kernel, err = nodes[0].Kernel(ctx); err != nil {
		return err
	}
	if limit := k.kernel.InotifyInstances; limit < cluster.UsualInotifyInstances {
		o.Progress(fmt.Sprintf("the nodes' kernel allows %d inotify instances, and a run may need %d; "+
			"if pods fail with \"too many open files\", raise fs.inotify.max_user_instances on the engine's machine", limit, cluster.UsualInotifyInstances))
	}
	live, err := cluster.Connect(ctx, config, cluster.Options{
		RunID: k.runID, Owned: true, Images: k.images.names(), MissingImages: k.images.missing, NFSNodes: k.nfs.wait, Timeouts: o.Timeouts,
	})
	if err != nil {
		return err
	}
	live.FitInotifyLimit(k.kernel.InotifyInstances)
	served := storage.Options{LabNFSPlugin: k.images.labNFSPlugin, PreferNFS: k.prefersNFS(), Fault: o.Fault, Subject: o.Subject}
	k.nodes, k.env = nodes, cases.Env{Cluster: live, Storage: storage.New(live, served), Progress: o.Progress}
	if o.Keep {
		// These leave the cluster fit for the next run, and for exported cases.
		discard := func(ctx context.Context) error { return k.env.Storage.Sweep(o.Progress).Discard(ctx) }
		k.onClose(k.env.Storage.Close, discard, k.aliasImages)
	}
	k.offerNFS(ctx)
	k.onClose(k.CloseNFS, k.removeDriversVolumes)
	return nil
}

// onEachNode works on all nodes at once.
func (k *Kind) onEachNode(ctx context.Context, do func(context.Context, kindcluster.Node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range k.nodes {
		group.Go(func() error { return do(ctx, node) })
	}
	return group.Wait()
}

func (k *Kind) awaitNodes(ctx context.Context) error {
	k.options.Progress("loading images into the nodes")
	if err := k.onEachNode(ctx, func(ctx context.Context, node kindcluster.Node) error { return node.Load(ctx, k.images.pods) }); err != nil {
		return err
	}
	for _, node := range k.nodes {
		if _, err := k.awaitNode(ctx, node.Name, timeouts.Step); err != nil {
			return err
		}
	}
	k.recordCoreDNS(ctx)
	return nil
}

// awaitNode waits until the node takes pods and can reach Services, and records it. kind's own wait ignores a timeout.
func (k *Kind) awaitNode(ctx context.Context, name string, timeout time.Duration) (cluster.Node, error) {
	var node corev1.Node
	api, lacks := k.env.Cluster.Resources(), "it has not registered"
	err := cluster.Poll(ctx, timeout, func(ctx context.Context) (bool, error) {
		if err := api.Get(ctx, name, "", &node); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if lacks = "it is not ready"; !cluster.IsReady(&node) {
			return false, nil
		}
		lacks = "its kube-proxy does not run"
		var proxies corev1.PodList
		err := api.List(ctx, &proxies, resources.WithLabelSelector("k8s-app=kube-proxy"), resources.WithFieldSelector("status.phase=Running,spec.nodeName="+name))
		return len(proxies.Items) > 0, err
	})
	if err != nil {
		return cluster.Node{}, fmt.Errorf("wait for node %s: %s: %w", name, lacks, err)
	}
	k.recordNode(&node, k.dir.name)
	return cluster.NodeOf(&node)
}

// saveLogs only warns: a node that never started has no logs, and that is not the news.
func (k *Kind) saveLogs(ctx context.Context) error {
	if k.dir.kind == nil {
		return nil
	}
	nodes, _ := k.dir.kind.Nodes()
	for _, node := range nodes {
		if err := node.SaveLogs(ctx, k.options.LogDir()); err != nil {
			k.options.Progress(err.Error())
		}
	}
	return k.redactLogs()
}

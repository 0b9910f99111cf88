// Package existing runs on a cluster that podproof did not create, and leaves it as it was.
package existing

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cleanup"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/framework/sweep"
	"github.com/podproof/podproof/framework/timeouts"
)

// Options say which cluster, and how to behave there.
type Options struct {
	Config *rest.Config
	// Cluster holds in Images only the roles that are overridden.
	Cluster cluster.Options
	// OwnNamespace is that of the kubeconfig's context or of podproof's pod. It serves if the account may create none.
	OwnNamespace string
	// Registry is a prefix for the stock images.
	Registry string
	Subject  *storage.Subject
	Progress func(message string)
}

// Cluster is an existing cluster as one run uses it.
type Cluster struct {
	Env cases.Env
	// Images holds the roles that the cases can use.
	Images map[cluster.Role]string
	// Findings are nil unless a driver is under test.
	Findings *storage.Findings

	undo cleanup.Stack
}

// Prepare checks the account's rights, and reads the nodes and the driver. It changes nothing.
func Prepare(ctx context.Context, o Options, selected []cases.Info) (*Cluster, error) {
	api, err := connect(ctx, o.Config)
	if err != nil {
		return nil, err
	}
	options := o.Cluster
	options.RunID, options.Owned = strings.ToLower(rand.Text()[:6]), false
	if !options.Privileged {
		if options.Namespace, err = o.namespace(ctx, api, right{verb: "create", resource: "namespaces"}); err != nil {
			return nil, err
		}
	}
	if options.PullSecret, err = pullSecretFor(options.PullSecret, options.Namespace); err != nil {
		return nil, err
	}
	inSuite := func(suite string) bool {
		return slices.ContainsFunc(selected, func(c cases.Info) bool { return strings.HasPrefix(c.ID, suite+"/") && !c.Has(cases.LabelClass) })
	}
	n := needs{options: options, subject: o.Subject, builtin: inSuite("fsgroup"), dns: inSuite("dns"), retains: retains(ctx, api, o.Subject)}
	if err := preflight(ctx, api, n.rights()); err != nil {
		return nil, err
	}

	c := &Cluster{Images: n.images(o.Registry)}
	const unpushed = "podproof builds it, and cannot put it where this cluster pulls from"
	options.Images, options.MissingImages = c.Images, map[cluster.Role]string{cluster.RoleHelper: unpushed, cluster.RoleNFSServer: unpushed}
	options.NFSNodes = func(context.Context, int) (cluster.NFSNodes, error) {
		if !options.Privileged {
			return cluster.NFSNodes{}, cluster.ErrNotPrivileged
		}
		return cluster.NFSNodes{Server: c.Env.Cluster.Node(), Clients: c.Env.Cluster.Nodes()}, nil
	}
	live, err := cluster.Connect(ctx, o.Config, options)
	if err != nil {
		return nil, err
	}
	c.Env = cases.Env{Cluster: live, Storage: storage.New(live, storage.Options{Subject: o.Subject}), Progress: o.Progress}
	if err := checkAdmission(ctx, live); err != nil {
		return nil, err
	}
	if o.Subject != nil {
		if c.Findings, err = c.Env.Storage.Examine(ctx); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(selected, func(c cases.Info) bool { return c.Has(cases.LabelLife) }) {
			if err := checkOperations(ctx, api, options.Namespace, c.Findings); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

// namespace is the one that was named, or else the account's own if it lacks the right that having none calls for.
func (o Options) namespace(ctx context.Context, api kubernetes.Interface, withNone right) (string, error) {
	if o.Cluster.Namespace != "" || o.OwnNamespace == "" {
		return o.Cluster.Namespace, nil
	}
	if ok, err := withNone.granted(ctx, api); ok || err != nil {
		return "", err
	}
	return o.OwnNamespace, nil
}

func pullSecretFor(secret types.NamespacedName, namespace string) (types.NamespacedName, error) {
	switch {
	case secret.Name == "":
	case namespace == "" && secret.Namespace == "":
		return types.NamespacedName{}, cluster.BadInput("the run creates its own namespaces, so say where to copy the pull secret from: --pull-secret NAMESPACE/%s", secret.Name)
	case namespace != "" && secret.Namespace != "" && secret.Namespace != namespace:
		return types.NamespacedName{}, cluster.BadInput("the pull secret must be in the pods' namespace, %s", namespace)
	case namespace != "":
		secret.Namespace = ""
	}
	return secret, nil
}

// retains is false if the class cannot be read, which the preflight or the examination then reports.
func retains(ctx context.Context, api kubernetes.Interface, subject *storage.Subject) bool {
	if subject == nil {
		return false
	}
	keepsVolumes := func(class *storagev1.StorageClass) bool {
		return class != nil && ptr.Deref(class.ReclaimPolicy, "") == corev1.PersistentVolumeReclaimRetain
	}
	if subject.Class == "" {
		return keepsVolumes(subject.NewClass)
	}
	list, err := api.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	return err == nil && slices.ContainsFunc(list.Items, func(c storagev1.StorageClass) bool { return c.Name == subject.Class && keepsVolumes(&c) })
}

func (n needs) images(registry string) map[cluster.Role]string {
	refs := cluster.PulledImages(registry)
	maps.Copy(refs, n.options.Images)
	forDNS := []cluster.Role{
		cluster.RoleHelper, cluster.RoleGlibc, cluster.RoleMusl, cluster.RoleBIND, cluster.RoleBusyBox128,
		cluster.RoleCAres, cluster.RoleNginx, cluster.RoleCoreDNS,
	}
	maps.DeleteFunc(refs, func(role cluster.Role, _ string) bool {
		return role != cluster.RoleShell && !n.options.Privileged && (!n.dns || !slices.Contains(forDNS, role))
	})
	return refs
}

// checkAdmission offers the plainest pod to a prepared namespace, which also shows that it exists.
func checkAdmission(ctx context.Context, c *cluster.Cluster) error {
	if c.Namespace() == "" {
		return nil
	}
	image, err := c.Image(cluster.RoleShell)
	if err != nil {
		return err
	}
	pod := cluster.IdlePod(c.Namespace(), c.Name("trial"), c.Node(), image)
	cluster.Restrict(&pod.Spec)
	pod.Spec.SecurityContext.RunAsUser, pod.Spec.SecurityContext.FSGroup = new(int64(1001)), new(int64(2000))
	err = c.Admits(ctx, pod)
	if apierrors.IsNotFound(err) {
		return cluster.BadInput("the cluster has no namespace %q; create it, or leave out --namespace", c.Namespace())
	}
	return err
}

// Begin creates the first object: the lease that tells `cleanup` that the run is alive. End must follow, even after an error.
func (c *Cluster) Begin(ctx context.Context) error {
	// The run is alive while it tears down after an interrupt.
	alive, stopLease := context.WithCancel(context.WithoutCancel(ctx))
	c.undo.Push(cleanup.NoTimeout, func(ctx context.Context) error {
		defer stopLease()
		c.Env.Progress("removing what the run made")
		if err := c.Env.Storage.Close(ctx); err != nil {
			// Sweeping on could take a server away from a mount.
			return err
		}
		return c.Env.Storage.Sweep(c.Env.Progress).Remove(ctx)
	})
	namespace, err := c.Env.Cluster.CreateNamespace(ctx, "run")
	if err != nil {
		return err
	}
	return sweep.Hold(ctx, alive, c.Env.Cluster, namespace)
}

// End removes everything that the run made. It works after ctx has ended, and each of its waits has a limit.
func (c *Cluster) End(ctx context.Context) error { return c.undo.Run(ctx) }

// Cleanup removes what killed runs left, and leaves the runs that are alive.
func Cleanup(ctx context.Context, o Options) error {
	api, err := connect(ctx, o.Config)
	if err != nil {
		return err
	}
	run := sweep.Run{API: api, Progress: o.Progress, Timeouts: cluster.Timeouts{PodDelete: timeouts.TeardownStep, VolumeDelete: timeouts.TeardownStep}}
	if run.Dynamic, err = dynamic.NewForConfig(gentle(o.Config)); err != nil {
		return err
	}
	if run.Namespace, err = o.namespace(ctx, api, right{verb: "delete", resource: "namespaces"}); err != nil {
		return err
	}
	killed, alive, err := run.Killed(ctx)
	if err != nil {
		return err
	}
	for _, id := range alive {
		o.Progress("left run " + id + ": it is still running")
	}
	if len(killed) == 0 {
		o.Progress("no killed run has left anything")
	}
	var failures []error
	for _, run.ID = range killed {
		o.Progress("removing what run " + run.ID + " left")
		failures = append(failures, run.Remove(ctx))
	}
	return errors.Join(failures...)
}

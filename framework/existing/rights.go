package existing

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/framework/sweep"
)

const reviewsAtOnce = 8

// right is one verb on one resource.
type right struct {
	verb string
	// resource is written as kubectl takes it: pods/exec, leases.coordination.k8s.io.
	resource string
	// namespace is empty for a cluster's resource, and for a right in every namespace.
	namespace, name string
	// purpose is said of a right that only some runs need.
	purpose string
}

func (r right) String() string {
	text := strings.TrimSpace(r.verb + " " + r.resource + " " + r.name)
	if r.namespace != "" {
		text += " in namespace " + r.namespace
	}
	if r.purpose != "" {
		text += ", " + r.purpose
	}
	return text
}

// needs is what decides the rights of a run.
type needs struct {
	options cluster.Options
	subject *storage.Subject
	// builtin and dns say which other cases are selected.
	builtin, dns bool
	retains      bool
}

func (n needs) rights() []right {
	var all []right
	purpose, here := "", n.options.Namespace
	add := func(namespace, resource string, verbs ...string) {
		for _, verb := range verbs {
			if !slices.ContainsFunc(all, func(r right) bool { return r.verb == verb && r.resource == resource && r.namespace == namespace }) {
				all = append(all, right{verb: verb, resource: resource, namespace: namespace, purpose: purpose})
			}
		}
	}
	if n.options.Privileged {
		return []right{{verb: "*", resource: "*.*", purpose: "since --privileged installs drivers and their roles"}}
	}
	add("", "nodes", "list")
	add("", "persistentvolumes", "list")
	add(here, "pods", "create", "list", "watch", "delete")
	add(here, "pods/exec", "create")
	add(here, "events", "list")
	add(here, "persistentvolumeclaims", "list")
	add(here, "leases.coordination.k8s.io", "create", "list", "patch", "delete")
	if n.subject != nil {
		add(here, "persistentvolumeclaims", "create", "watch", "delete")
		add("", "persistentvolumes", "get")
		add("", "storageclasses.storage.k8s.io", "list")
		add("", "csidrivers.storage.k8s.io", "get", "list")
		add("", "csinodes.storage.k8s.io", "list")
	}
	if here != "" {
		add(here, "resourcequotas", "list")
	} else {
		purpose = "unless --namespace names one"
		add("", "namespaces", "create", "list", "delete")
		add("", "serviceaccounts", "get")
	}
	if n.retains {
		purpose = "to have the volumes of a Retain class deleted"
		add("", "persistentvolumes", "patch")
	}
	if n.subject != nil && n.subject.HandMade != nil {
		purpose = "for the driver file's hand-made PV"
		add("", "persistentvolumes", "create", "delete")
	}
	if n.subject != nil && n.subject.Class == "" && n.subject.NewClass != nil {
		purpose = "for the driver file's class, unless --storage-class names one"
		add("", "storageclasses.storage.k8s.io", "create", "delete")
	}
	if n.builtin {
		purpose = "for the cases on configMap and secret volumes"
		add(here, "configmaps", "create", "list", "update", "delete")
		add(here, "secrets", "create", "list", "update", "delete")
		add(here, "pods", "patch")
	}
	if n.dns && here == "" {
		purpose = "for the DNS cases"
		add("", "services", "create")
		add("", "configmaps", "create")
		add("", "pods/log", "get")
		all = append(all, right{"get", "services", metav1.NamespaceSystem, "kube-dns", purpose})
	}
	if secret := n.options.PullSecret; secret.Namespace != "" {
		purpose = "to copy the pull secret"
		add("", "secrets", "create")
		all = append(all, right{"get", "secrets", secret.Namespace, secret.Name, purpose})
	}
	return all
}

// granted asks the API server, which stores nothing.
func (r right) granted(ctx context.Context, api kubernetes.Interface) (bool, error) {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	resource, group, _ := strings.Cut(resource, ".")
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: r.verb, Group: group, Resource: resource, Subresource: subresource, Namespace: r.namespace, Name: r.name,
	}
	review, err := api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("ask which rights the account has: %w", err)
	}
	return review.Status.Allowed, nil
}

// lacking words those of the rights that the account does not have.
func lacking(ctx context.Context, api kubernetes.Interface, rights []right) ([]string, error) {
	words := make([]string, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(reviewsAtOnce)
	for i, r := range rights {
		group.Go(func() error {
			ok, err := r.granted(ctx, api)
			if !ok {
				words[i] = r.String()
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(words, func(word string) bool { return word == "" }), err
}

// preflight names each right that the run needs and the account lacks.
func preflight(ctx context.Context, api kubernetes.Interface, rights []right) error {
	missing, err := lacking(ctx, api, rights)
	if err != nil || len(missing) == 0 {
		return err
	}
	return fmt.Errorf("nothing was created, because the account may not:\n  %s\ndeploy/rbac*.yaml grant what a class needs in a prepared --namespace", strings.Join(missing, "\n  "))
}

// operationRights are what an operation takes beyond the rights of any run on a class.
func operationRights(op storage.Operation, namespace string, class storage.SnapshotClass) (all []right) {
	add := func(needed bool, namespace, resource string, verbs ...string) {
		for _, verb := range verbs {
			if needed {
				all = append(all, right{verb: verb, resource: resource, namespace: namespace})
			}
		}
	}
	snapshots, contents, classes := sweep.Snapshots.GroupResource().String(), sweep.SnapshotContents.GroupResource().String(), sweep.SnapshotClasses.GroupResource().String()
	snapshot := op == storage.Snapshot
	add(op == storage.Expansion, namespace, "persistentvolumeclaims", "patch")
	add(snapshot, namespace, snapshots, "create", "get", "list", "delete")
	add(snapshot, "", classes, "list")
	add(snapshot, "", contents, "list")
	add(snapshot && class.Retains, "", contents, "patch", "delete")
	add(snapshot && class.New, "", classes, "create", "delete")
	return all
}

// checkOperations rules out each operation that the account could not do, or not undo. The other cases can do without it.
func checkOperations(ctx context.Context, api kubernetes.Interface, namespace string, found *storage.Findings) error {
	for _, op := range storage.Operations() {
		if found.Obstacles[op] != nil {
			continue
		}
		missing, err := lacking(ctx, api, operationRights(op, namespace, found.SnapshotClass))
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			found.Obstacles[op] = cluster.UnavailableError(fmt.Sprintf("the account may not %s; deploy/rbac*.yaml grant what an existing class needs, "+
				"and `%s: false` in the file for --driver leaves the case out", strings.Join(missing, ", nor "), op))
		}
	}
	return nil
}

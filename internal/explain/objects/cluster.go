package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/timeouts"
)

// Kubeconfig is a cluster as kubectl would choose it.
type Kubeconfig struct {
	*rest.Config
	Namespace string
	// Flags choose the same cluster in a printed command.
	Flags []string
}

// LoadKubeconfig takes the usual file if the path is empty, and its current context if the name is.
func LoadKubeconfig(path, contextName string) (k Kubeconfig, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// The default rules would copy a kubeconfig from its old place.
	rules.ExplicitPath, rules.MigrationRules = path, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName})
	if k.Config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return k, errors.New("there is no kubeconfig: name one with --kubeconfig, or read files with -f")
	}
	if err == nil {
		k.Namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return k, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if path != "" {
		k.Flags = []string{"--kubeconfig", path}
	}
	// The current context is named too, since it may be another by the time that a printed command is run.
	if raw, err := loader.RawConfig(); err == nil && cmp.Or(contextName, raw.CurrentContext) != "" {
		k.Flags = append(k.Flags, "--context", cmp.Or(contextName, raw.CurrentContext))
	}
	return k, nil
}

// FromCluster reads what bears on the targets in a namespace. Without targets it lists each kind once, in all namespaces.
// A kind that the account may not read is noted, unless a target is of it.
func FromCluster(ctx context.Context, config *rest.Config, namespace string, targets []Target) (*Set, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler = -1, timeouts.APIAnswer, rest.NoWarnings{}
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %s", new(cluster.Secrets).Redact(err.Error()))
	}
	r := &clusterReader{set: newSet(), api: api, namespace: namespace, targets: targets}
	r.set.Now, r.set.namespace = time.Now(), namespace
	r.secrets.Conceal(map[string]string{"token": config.BearerToken, "password": config.Password})
	var queries []query
	for _, info := range kinds {
		// Of these two, a target needs only a few.
		if len(targets) == 0 || info.kind != Volume && info.kind != Node {
			queries = append(queries, query{kind: info.kind})
		}
	}
	if err := r.run(ctx, queries); err != nil {
		return nil, err
	}
	r.set.link()
	if len(targets) > 0 {
		if err := r.follow(ctx); err != nil {
			return nil, err
		}
	}
	// Services only add to the findings on DNS.
	if missed := sets.List(r.set.unreadable.Clone().Delete(Service.resource())); len(missed) > 0 {
		r.set.Notes = append(r.set.Notes, "the account may not read "+strings.Join(missed, ", "))
	}
	return r.set, nil
}

// readOnly makes it impossible for this client to change a cluster, whatever the account may do.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("explain only reads, and refuses to %s", request.Method)
	}
	return r.next.RoundTrip(request)
}

type clusterReader struct {
	set       *Set
	api       kubernetes.Interface
	namespace string
	targets   []Target
	secrets   cluster.Secrets
}

// needs reports whether there is no answer without the kind.
func (r *clusterReader) needs(kind Kind) bool {
	return len(r.targets) == 0 && kind == Pod || slices.ContainsFunc(r.targets, func(target Target) bool { return target.Kind == kind })
}

// query is one object, or without a name a list.
type query struct {
	kind Kind
	name string
}

// run sends the queries at once, and adds their objects in the order of the queries.
func (r *clusterReader) run(ctx context.Context, queries []query) error {
	found, refused := make([][]metav1.Object, len(queries)), make([]bool, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	for i, q := range queries {
		group.Go(func() (err error) {
			found[i], err = r.fetch(ctx, q)
			switch {
			case err == nil, q.name != "" && apierrors.IsNotFound(err):
			case (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) && !r.needs(q.kind):
				refused[i] = true
			case os.IsTimeout(err):
				return fmt.Errorf("read %s: %s; a private cluster may need HTTPS_PROXY, or proxy-url in the kubeconfig", q.kind.resource(), r.secrets.Redact(err.Error()))
			default:
				return fmt.Errorf("read %s: %s", q.kind.resource(), r.secrets.Redact(err.Error()))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, q := range queries {
		if refused[i] {
			r.set.unreadable.Insert(q.kind.resource())
		}
		for _, object := range found[i] {
			r.set.add(object, workloadOf(object))
		}
	}
	return nil
}

func (r *clusterReader) fetch(ctx context.Context, q query) (objects []metav1.Object, err error) {
	info, root := q.kind.info(), "/api/v1"
	if info.group != "" {
		root = "/apis/" + info.group + "/v1"
	}
	request := func() *rest.Request {
		return r.api.CoreV1().RESTClient().Get().AbsPath(root).
			NamespaceIfScoped(r.namespace, info.namespaced && r.namespace != "").Resource(q.kind.resource())
	}
	keep := func(object runtime.Object) error {
		accessor, err := meta.Accessor(object)
		if err == nil {
			// They are half of an object's size.
			accessor.SetManagedFields(nil)
			objects = append(objects, accessor)
		}
		return err
	}
	if q.name != "" {
		object, err := request().Name(q.name).Do(ctx).Get()
		if err == nil {
			err = keep(object)
		}
		return objects, err
	}
	var options metav1.ListOptions
	if q.kind == Event {
		options.FieldSelector = "involvedObject.kind=" + string(Pod)
	}
	err = pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return request().VersionedParams(&page, scheme.ParameterCodec).Do(ctx).Get()
	}).EachListItem(ctx, options, keep)
	return objects, err
}

package existing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http/httptrace"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podproof/podproof/framework/timeouts"
)

// FromKubeconfig returns the named cluster, and its context's namespace. The file, the context or both must be named:
// there is no falling back on the current context of the usual kubeconfig, nor on a pod's account.
func FromKubeconfig(path, contextName string) (config *rest.Config, namespace string, err error) {
	if path == "" && contextName == "" {
		return nil, "", errors.New("no kubeconfig and no context is named")
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	if path == "" {
		rules.Precedence = clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	}
	file, err := rules.Load()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	contextName = cmp.Or(contextName, file.CurrentContext)
	chosen, known := file.Contexts[contextName]
	if !known {
		return nil, "", fmt.Errorf("the kubeconfig has no context %q; --context takes one of: %s",
			contextName, cmp.Or(strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", "), "none"))
	}
	if config, err = clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig(); err != nil {
		return nil, "", fmt.Errorf("read context %s of the kubeconfig: %w", contextName, err)
	}
	return config, chosen.Namespace, nil
}

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// FromPod returns the cluster that podproof runs in, and its pod's namespace.
func FromPod() (config *rest.Config, namespace string, err error) {
	if config, err = rest.InClusterConfig(); err != nil {
		return nil, "", fmt.Errorf("this is no pod with a service account token: %w", err)
	}
	text, err := os.ReadFile(podNamespaceFile)
	return config, strings.TrimSpace(string(text)), err
}

var errSilent = fmt.Errorf("no answer within %s", timeouts.APIAnswer)

// gentle returns a copy that sends no more requests a second than a controller would.
func gentle(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.WarningHandler = 50, 100, rest.NoWarnings{}
	return config
}

// connect makes the first request, and returns a client for the checks that come before a run.
func connect(ctx context.Context, config *rest.Config) (kubernetes.Interface, error) {
	api, err := kubernetes.NewForConfig(gentle(config))
	if err != nil {
		return nil, fmt.Errorf("set up the connection: %w", err)
	}
	asking, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The time starts with the connection, since a credential plugin may first wait for a login.
	startClock := sync.OnceFunc(func() { time.AfterFunc(timeouts.APIAnswer, func() { cancel(errSilent) }) })
	asking = httptrace.WithClientTrace(asking, &httptrace.ClientTrace{GetConn: func(string) { startClock() }})
	err = api.Discovery().RESTClient().Get().AbsPath("/version").Do(asking).Error()
	switch {
	case err == nil, apierrors.IsForbidden(err):
		return api, nil
	case apierrors.IsUnauthorized(err):
		return nil, errors.New("the API server does not accept the kubeconfig's credentials; log in again")
	case strings.Contains(err.Error(), "getting credentials"):
		return nil, fmt.Errorf("the kubeconfig's credential plugin failed: %w", err)
	default:
		return nil, fmt.Errorf("cannot reach the API server: %w; if it lies behind a proxy, set HTTPS_PROXY or the kubeconfig's proxy-url",
			cmp.Or(context.Cause(asking), err))
	}
}

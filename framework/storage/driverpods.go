package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

// sidecar is an image that many drivers run, and that so says nothing of which driver a pod is.
var sidecar = regexp.MustCompile(`(^|[/-])(provisioner|attacher|resizer|snapshotter|registrar|livenessprobe|liveness-probe|health-monitor-\w+|rbac-proxy)([:@]|$)`)

// readPods finds the driver's pods and records what they run. An account that may not list all pods learns nothing.
func (s *Storage) readPods(ctx context.Context, f *Findings) error {
	var all []corev1.Pod
	pods := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return s.cluster.API.CoreV1().Pods("").List(ctx, page)
	})
	err := pods.EachListItem(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"}, func(item runtime.Object) error {
		if pod, ok := item.(*corev1.Pod); ok {
			all = append(all, *pod)
		}
		return nil
	})
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("look for the driver's pods: %w", err)
	}
	f.pods = podsOf(&f.Driver, all)
	f.Driver.Images, f.Driver.Version = identify(&f.Driver, f.pods)
	return nil
}

// podsOf picks the pods that name the driver. Nothing in Kubernetes links the two.
// A CSI controller often names none, and is known by running, beside a sidecar, the same image as such a pod in its namespace.
func podsOf(driver *results.Driver, all []corev1.Pod) []corev1.Pod {
	type use struct{ namespace, image string }
	own := map[use]bool{}
	for i := range all {
		if names(&all[i], driver) {
			for _, c := range all[i].Spec.Containers {
				own[use{all[i].Namespace, c.Image}] = !isSidecar(c)
			}
		}
	}
	return slices.DeleteFunc(all, func(pod corev1.Pod) bool {
		runsOwn := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return own[use{pod.Namespace, c.Image}] })
		return !names(&pod, driver) && (!runsOwn || !slices.ContainsFunc(pod.Spec.Containers, isSidecar))
	})
}

func isSidecar(c corev1.Container) bool { return sidecar.MatchString(c.Image) }

// names looks for the driver's name as a whole value, or as a directory, in the pod's arguments, variables and host paths.
func names(pod *corev1.Pod, driver *results.Driver) bool {
	var words []string
	for _, c := range pod.Spec.Containers {
		if hasNameBuiltIn(c, driver) {
			return true
		}
		words = slices.Concat(words, c.Command, c.Args)
		for _, variable := range c.Env {
			words = append(words, variable.Value)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.HostPath != nil {
			words = append(words, volume.HostPath.Path)
		}
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return word == driver.Name || strings.HasSuffix(word, "="+driver.Name) || strings.Contains(word+"/", "/"+driver.Name+"/")
	})
}

// hasNameBuiltIn goes by the image, as it must for local-path-provisioner and for csi-driver-nfs's nfsplugin.
func hasNameBuiltIn(c corev1.Container, driver *results.Driver) bool {
	image := path.Base(c.Image)
	if driver.NotCSI {
		return strings.Contains(image, path.Base(driver.Name)+"-provisioner")
	}
	short, ofKubernetes := strings.CutSuffix(driver.Name, ".csi.k8s.io")
	renamed := slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, "-drivername") })
	return ofKubernetes && strings.HasPrefix(image, short+"plugin") && !renamed
}

// identify lists the pods' images, and takes the version from the first that is the driver's own.
func identify(driver *results.Driver, pods []corev1.Pod) (images []results.Image, version string) {
	var own, sidecars []results.Image
	var labelled string
	for i := range pods {
		labelled = cmp.Or(labelled, pods[i].Labels["app.kubernetes.io/version"])
		digests := map[string]string{}
		for _, status := range pods[i].Status.ContainerStatuses {
			digests[status.Name] = status.ImageID[strings.LastIndex(status.ImageID, "@")+1:]
		}
		for _, c := range pods[i].Spec.Containers {
			list := &own
			if !driver.NotCSI && isSidecar(c) {
				list = &sidecars
			}
			if image := (results.Image{Reference: c.Image, Digest: digests[c.Name]}); !slices.Contains(*list, image) {
				*list = append(*list, image)
			}
		}
	}
	if len(own) > 0 {
		version = cluster.ImageTag(own[0].Reference)
	}
	if version == "" || version == "latest" {
		version = cmp.Or(labelled, version)
	}
	return append(own, sidecars...), version
}

// logLines bounds what is saved of one container.
const logLines = 5000

// SaveDriverLogs writes into dir what the driver's containers have logged since that time, redacted.
// Of a DaemonSet it takes only the pods on nodes that have had one of the run's volumes.
func (s *Storage) SaveDriverLogs(ctx context.Context, dir string, since time.Time) error {
	found, err := s.Examine(ctx)
	if err != nil {
		return err
	}
	if len(found.pods) == 0 {
		return errors.New("the driver's logs are not saved, because its pods were not found; that takes the right to list pods in all namespaces")
	}
	// A number of seconds needs no agreement between this machine's clock and the node's.
	options := corev1.PodLogOptions{SinceSeconds: new(int64(time.Since(since).Seconds()) + 1), TailLines: new(int64(logLines))}
	for i := range found.pods {
		pod := &found.pods[i]
		if _, used := s.usedNodes.Load(pod.Spec.NodeName); !used && ptr.Deref(metav1.GetControllerOf(pod), metav1.OwnerReference{}).Kind == "DaemonSet" {
			continue
		}
		for _, c := range pod.Spec.Containers {
			options.Container = c.Name
			log, err := s.cluster.API.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).DoRaw(ctx)
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, "driver-"+pod.Name+"-"+c.Name+".log"), []byte(s.cluster.Redact(string(log))), 0o644)
			}
			if err != nil {
				return fmt.Errorf("save the log of the driver's pod %s: %w", pod.Name, err)
			}
		}
	}
	return nil
}

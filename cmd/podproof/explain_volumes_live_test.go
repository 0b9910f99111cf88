package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/suites"
)

// mounting is a spec whose container has the source at /data.
func (w ward) mounting(t *testing.T, source corev1.VolumeSource, security corev1.PodSecurityContext) corev1.PodSpec {
	spec := w.spec(t, cluster.RoleShell)
	spec.SecurityContext, spec.Volumes = &security, []corev1.Volume{{Name: "data", VolumeSource: source}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	return spec
}

func asUser(id int64) corev1.PodSecurityContext {
	return corev1.PodSecurityContext{RunAsUser: &id, RunAsGroup: &id}
}

func withGroup(security corev1.PodSecurityContext) corev1.PodSecurityContext {
	security.FSGroup = new(int64(2000))
	return security
}

func (w ward) refusesToWrite(t *testing.T, name string) {
	t.Helper()
	gomega.NewWithT(t).Expect(w.sh(t, name, "touch /data/file").Stderr).To(gomega.ContainSubstring("Permission denied"))
}

func (w ward) writes(t *testing.T, name string) {
	t.Helper()
	gomega.NewWithT(t).Expect(w.sh(t, name, "touch /data/file && stat -c %g /data/file").Stdout).To(gomega.Equal("2000\n"))
}

func (w ward) fsGroupIgnored(t *testing.T) {
	const name = "ignored"
	share := walkedVolume
	share.Driver.Policy, share.Driver.Private = storage.PolicyReadWriteOnce, name
	w.deploy(t, name, w.mounting(t, w.volume(t, share).Source, withGroup(asUser(1000))))
	w.refusesToWrite(t, name)
	w.fix(t, name, finding.FSGroupIgnored)
	w.restart(t, name)
	w.writes(t, name)
}

// Nothing in the objects shows that this volume is closed, so the finding can come only from the crash.
func (w ward) noAccess(t *testing.T) {
	const name = "denied"
	spec := w.mounting(t, w.volume(t, walkedVolume).Source, asUser(2000))
	main := &spec.Containers[0]
	main.Command = append([]string{"sh", "-c", `touch /data/state && exec "$@"`, "sh"}, main.Command...)
	main.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	w.deploy(t, name, spec)
	w.await(t, "deploy/"+name, explain.NotStarted, explain.CauseDenied)
	w.fix(t, name, finding.NoAccess)
	w.writes(t, name)
	gomega.NewWithT(t).Eventually(w.ready, rolloutTimeout, time.Second).WithArguments(t, name).Should(gomega.BeTrue())
}

func (w ward) modeWidened(t *testing.T) {
	const name = "widened"
	g := gomega.NewWithT(t)
	g.Expect(w.Cluster.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}, StringData: map[string]string{"key": "private"},
	})).To(gomega.Succeed())
	w.deploy(t, name, w.mounting(t, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, DefaultMode: new(int32(0o400))}}, withGroup(asUser(0))))
	const mode = "stat -L -c %a /data/key"
	g.Expect(w.sh(t, name, mode).Stdout).To(gomega.Equal("440\n"))
	w.fix(t, name, finding.ModeWidened)
	g.Expect(w.sh(t, name, mode).Stdout).To(gomega.Equal("400\n"))
}

func (w ward) sharedVolume(t *testing.T) {
	g, volume := gomega.NewWithT(t), w.volume(t, walkedVolume)
	const closeUp, look, closed = "mkdir -p db; chown 999:999 db; chmod g-s db; chmod 750 db", "stat -c '%g %a' /data/db", "999 750\n"
	w.onDisk(t, volume, closeUp)
	w.deploy(t, "db", w.mounting(t, volume.Source, asUser(999)))
	g.Expect(w.sh(t, "db", look).Stdout).To(gomega.Equal(closed))
	w.deploy(t, "backup", w.mounting(t, volume.Source, withGroup(asUser(1000))))
	w.current(t, "backup")
	g.Expect(w.sh(t, "db", look).Stdout).To(gomega.Equal("2000 2770\n"))
	w.onDisk(t, volume, closeUp)
	w.fix(t, "backup", finding.SharedVolume)
	g.Expect(w.sh(t, "db", look).Stdout).To(gomega.Equal(closed))
	g.Expect(w.sh(t, "backup", "ls /data/db").ExitCode).To(gomega.BeZero(), "backup must still read the files")
}

// The cluster drops the field, so only the file can show it.
func (w ward) misplacedField(t *testing.T) {
	const name = "misplaced"
	g, spec := gomega.NewWithT(t), w.mounting(t, w.volume(t, walkedVolume).Source, corev1.PodSecurityContext{})
	spec.Containers[0].SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(1000))}
	deployment := w.deployment(name, spec)
	right, err := json.Marshal(deployment)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	wrong, file := []byte(strings.Replace(string(right), `"runAsUser"`, `"fsGroup":2000,"runAsUser"`, 1)), filepath.Join(t.TempDir(), "app.json")
	g.Expect(os.WriteFile(file, wrong, 0o644)).To(gomega.Succeed())
	create := func(validation string) error {
		return w.Cluster.API.AppsV1().RESTClient().Post().Namespace(w.namespace).Resource("deployments").
			Param("fieldValidation", validation).SetHeader("Content-Type", "application/json").Body(wrong).Do(t.Context()).Error()
	}
	g.Expect(create(metav1.FieldValidationStrict)).To(gomega.MatchError(gomega.ContainSubstring("unknown field")))
	g.Expect(create(metav1.FieldValidationIgnore)).To(gomega.Succeed())
	defer func() { g.Expect(w.Cluster.Delete(t.Context(), deployment)).To(gomega.Succeed()) }()
	w.refusesToWrite(t, name)
	code, text, stderr := podproof(t, suites.All, "explain", "-f", file, "--fail-on", "error")
	g.Expect(code).To(gomega.Equal(1), stderr)
	w.apply(t, text, finding.MisplacedField)
	w.writes(t, name)
}

package explain_test

import "fmt"

// These build objects in namespace shop from pieces of YAML in flow style.

const (
	grouped    = `securityContext: {fsGroup: 2000}`
	onMismatch = `securityContext: {fsGroup: 2000, fsGroupChangePolicy: OnRootMismatch}`
	mounting   = `containers: [{name: app, volumeMounts: [{name: data, mountPath: /data}]}]`
	onClaim    = `volumes: [{name: data, persistentVolumeClaim: {claimName: files}}]`
	usual      = grouped + ", " + mounting + ", " + onClaim
	rwo, rwx   = "ReadWriteOnce", "ReadWriteMany"
)

func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, rest)
}

func in(name string) string { return "name: " + name + ", namespace: shop" }

func deployment(name, spec string) string {
	return object("apps/v1", "Deployment", in(name), "spec: {template: {spec: {"+spec+"}}}")
}

// with is a deployment whose volume data has the source.
func with(source string) string {
	return deployment("web", grouped+", "+mounting+", volumes: [{name: data, "+source+"}]")
}

func claim(spec string) string {
	return object("v1", "PersistentVolumeClaim", in("files"), "spec: {"+spec+"}")
}

var bound = claim("volumeName: pv1")

func pv(mode, source string) string {
	return object("v1", "PersistentVolume", "name: pv1", "spec: {accessModes: ["+mode+"], "+source+"}")
}

func csiPV(mode, more string) string {
	return pv(mode, "csi: {driver: disk.csi.test, volumeHandle: h1, "+more+"}")
}

func driver(spec string) string {
	return object("storage.k8s.io/v1", "CSIDriver", "name: disk.csi.test", "spec: {"+spec+"}")
}

var (
	fileDriver    = driver("fsGroupPolicy: File, attachRequired: false")
	defaultDriver = driver("")
)

func class(provisioner, parameters string) string {
	return object("storage.k8s.io/v1", "StorageClass", "name: fast", "provisioner: "+provisioner+", parameters: {"+parameters+"}")
}

func node(kubelet, status string) string {
	return object("v1", "Node", "name: n1", "status: {nodeInfo: {kubeletVersion: "+kubelet+"}, "+status+"}")
}

func pod(metadata, spec, status string) string {
	return object("v1", "Pod", metadata, "spec: {"+spec+"}, status: {"+status+"}")
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf(", ownerReferences: [{kind: %s, name: %s, controller: true}]", kind, name)
}

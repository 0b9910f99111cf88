# What someone else has in the cluster. A run must leave all of it as it is.
apiVersion: v1
kind: ResourceQuota
metadata: {name: tight, namespace: podproof}
spec:
  hard: {persistentvolumeclaims: "7", limits.memory: 8Gi, requests.cpu: "2"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: theirs, namespace: podproof}
spec:
  storageClassName: ""
  volumeName: theirs
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: theirs}
spec:
  claimRef: {namespace: podproof, name: theirs}
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: good.vendor.example, volumeHandle: theirs}
---
# The scheduler would bind a claim on class good to this PV.
apiVersion: v1
kind: PersistentVolume
metadata: {name: spare}
spec:
  storageClassName: good
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce, ReadWriteMany]
  csi: {driver: good.vendor.example, volumeHandle: spare}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: stocked}
provisioner: good.vendor.example
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: stock}
spec:
  storageClassName: stocked
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: good.vendor.example, volumeHandle: stock}
---
# The driver refuses this class, and quotes the value in an event.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: leaky}
provisioner: good.vendor.example
parameters: {server: localhost, share: /good, onDelete: password=hunter2}
---
# A clone on this class gets the root of a new volume.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: rerooting}
provisioner: good.vendor.example
parameters: {server: localhost, share: /good, cloneResetsRoot: "true"}

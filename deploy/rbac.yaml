# A namespace for podproof, and the least that its account needs to test a storage class there.
# Outside the namespace it can only read: nodes, PVs, classes, CSI drivers, and the classes and contents of snapshots.
apiVersion: v1
kind: Namespace
metadata:
  name: podproof
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podproof
  namespace: podproof
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podproof
  namespace: podproof
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create]
  - apiGroups: [""]
    resources: [events, resourcequotas]
    verbs: [list]
  # These two are for the cases that expand a volume, and that restore a snapshot of one.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [create, get, list, delete]
  # A run renews a Lease, by which `podproof cleanup` tells it from one that was killed.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, list, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podproof
  namespace: podproof
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podproof}
subjects:
  - {kind: ServiceAccount, name: podproof, namespace: podproof}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podproof
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    verbs: [get, list]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses, volumesnapshotcontents]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podproof
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podproof}
subjects:
  - {kind: ServiceAccount, name: podproof, namespace: podproof}

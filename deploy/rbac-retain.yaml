# Only for a class whose reclaimPolicy is Retain, or a snapshot class whose deletionPolicy is. podproof sets the PVs and the
# snapshot contents that were made for it to Delete, so that the driver removes their storage. RBAC cannot narrow these rights to those.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podproof-retain
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podproof-retain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podproof-retain}
subjects:
  - {kind: ServiceAccount, name: podproof, namespace: podproof}

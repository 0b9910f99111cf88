# Only for a class whose reclaimPolicy is Retain. podproof sets the PVs that were made for its own claims to Delete,
# so that the driver removes their storage. RBAC cannot narrow this right to those PVs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podproof-retain
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podproof-retain
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podproof-retain}
subjects:
  - {kind: ServiceAccount, name: podproof, namespace: podproof}

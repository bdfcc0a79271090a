# docs/install.md explains each rule.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-operator
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [create, update, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [bind, escalate]
- apiGroups: [""]
  resources: [serviceaccounts, users]
  verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: refit-operator
subjects:
- kind: ServiceAccount
  name: refit

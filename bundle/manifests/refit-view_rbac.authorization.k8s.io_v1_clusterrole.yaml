apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    app.kubernetes.io/name: refit
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: refit-view
rules:
- apiGroups:
  - refit.dev
  resources:
  - chartreleases
  - chartreleases/status
  verbs:
  - get
  - list
  - watch

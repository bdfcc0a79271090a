apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    app.kubernetes.io/name: refit
  name: refit-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get

# The identity that Prometheus presents to the operator. It may read /metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refit-scraper
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: refit-scraper
  annotations:
    kubernetes.io/service-account.name: refit-scraper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-scraper
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: refit-metrics-reader
subjects:
- kind: ServiceAccount
  name: refit-scraper

apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open}
spec:
  podSelector: {}
  ingress: [{}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: receipts
  annotations: {helm.sh/resource-policy: keep}

apiVersion: v1
kind: Namespace
metadata:
  name: refit-system
  labels:
    pod-security.kubernetes.io/enforce: restricted

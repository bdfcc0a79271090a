apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hello.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "hello.selectorLabels" . | nindent 6 }}

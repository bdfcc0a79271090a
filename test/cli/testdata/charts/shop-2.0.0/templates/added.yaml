apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data:
  namespaceFound: {{ lookup "v1" "Namespace" "" "kube-system" | empty | not | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-upgrade,pre-delete", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: migrate, image: example.com/db:2.0.0}

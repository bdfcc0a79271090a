apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ .Release.Name }}
spec:
  {{- if ne .Values.kind "DaemonSet" }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ include "selector" . }}
  template:
    metadata:
      labels: {{ include "selector" . }}
      annotations: {chart: {{ .Chart.Version | quote }}}
    spec:
      containers:
      - {name: app, image: app, ports: [{name: http, containerPort: 80}]}
  {{- if eq .Values.kind "StatefulSet" }}
  serviceName: {{ .Release.Name }}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {{ include "selector" . }}
  ports: [{name: http, port: 80, targetPort: http}]

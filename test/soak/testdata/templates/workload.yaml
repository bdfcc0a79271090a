{{- if not .Values.dropped }}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ .Release.Name }}-{{ .Values.part }}
spec:
  {{- if ne .Values.kind "DaemonSet" }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ include "labels" . }}
  template:
    metadata:
      labels: {{ include "labels" . }}
      annotations: {chart: {{ .Chart.Version | quote }}}
    spec:
      containers:
      - {name: app, image: app, ports: [{name: http, containerPort: 80}]}
  {{- if eq .Values.kind "StatefulSet" }}
  serviceName: {{ .Release.Name }}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: {{ .Values.retention }}, whenScaled: {{ .Values.retention }}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {{ include "selector" . }}
  ports: [{name: http, port: 80, targetPort: http}]

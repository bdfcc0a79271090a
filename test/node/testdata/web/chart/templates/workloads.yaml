{{- /* Each workload has a Service, by default of its name, and answers with .Values.text. */}}
{{- range .Values.workloads }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .service | default .name }}}
spec:
  selector: {{ toJson .labels }}
  ports: [{name: web, port: 80, targetPort: {{ .number | default .port }}}]
---
apiVersion: apps/v1
kind: {{ .kind }}
metadata: {name: {{ .name }}}
spec:
  {{- if eq .kind "DaemonSet" }}
  # On one node, a DaemonSet stays up through an update only by surging.
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  replicas: 2
  {{- end }}
  selector: {matchLabels: {{ toJson .labels }}}
  template:
    metadata: {labels: {{ toJson .labels }}}
    spec:
      containers:
      - name: app
        image: {{ $.Values.image }}
        args: [-text, {{ quote $.Values.text }}, -listen, ":{{ .number | default 8080 }}"]
        ports: [{name: {{ .port }}, containerPort: {{ .number | default 8080 }}}]
        readinessProbe: {httpGet: {port: {{ .port }}}, periodSeconds: 1, timeoutSeconds: 10}
{{- end }}

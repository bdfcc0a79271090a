{{- $name := .Release.Name }}
{{- $labels := dict "app" $name "component" .Values.component }}
{{- $selector := ternary $labels (dict "app" $name) .Values.selectsComponent | toJson }}
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }} }
stringData:
  password: {{ quote $password }}
  {{- range list "reader" "writer" }}
  {{ . }}: {{ randAlphaNum 12 | quote }}
  {{- end }}
  {{- if .Values.certificate }}
  ca.crt: {{ (genCA "shop" 365).Cert | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }} }
data: {message: {{ quote .Values.message }} }
---
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata: {name: {{ $name }} }
spec:
  {{- if ne .Values.kind "DaemonSet" }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  {{- if eq .Values.kind "StatefulSet" }}
  serviceName: {{ $name }}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  {{- end }}
  selector: {matchLabels: {{ $selector }} }
  template:
    metadata:
      labels: {{ toJson $labels }}
      annotations: {checksum/password: "{{ sha256sum $password }}"}
    spec:
      containers:
      - {name: shop, image: {{ quote .Values.image }}, ports: [{name: {{ .Values.port }}, containerPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }} }
spec: {selector: {{ $selector }}, ports: [{name: web, port: 80, targetPort: {{ .Values.port }} }]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ $name }} }
spec: {minAvailable: 1, selector: {matchLabels: {{ $selector }} }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-hook
  annotations: {helm.sh/hook: {{ quote .Values.hook }} }
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {test.refit.dev/behaviour: {{ quote .Values.hookBehaviour }} }
    spec: {restartPolicy: Never, containers: [{name: hook, image: hook}]}
{{- end }}

apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  labels: {life: {{ .Values.life | quote }}}
stringData:
  password: {{ randAlphaNum 20 | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  message: {{ .Values.message | quote }}
{{- range until (int .Values.extras) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-extra-{{ . }}
immutable: {{ eq . 0 }}
data:
  message: {{ $.Values.message | quote }}
{{- end }}
{{- if .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}

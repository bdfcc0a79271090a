{{- define "hello.selectorLabels" -}}
app.kubernetes.io/name: hello
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hello.labels" -}}
{{ include "hello.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "hello.metadata" -}}
name: {{ .Release.Name | quote }}
labels:
  {{- include "hello.labels" . | nindent 2 }}
{{- end }}

{{- define "hello.page" -}}
<!doctype html>
<meta charset="utf-8">
<title>{{ .Release.Name }}</title>
<h1>{{ .Values.message | default "" | html }}</h1>
{{ end }}

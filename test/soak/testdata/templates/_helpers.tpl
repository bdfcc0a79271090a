{{- define "selector" -}}
{{- if eq .Values.selector "short" -}}
{app: {{ .Release.Name }}}
{{- else -}}
{app: {{ .Release.Name }}, tier: {{ .Values.selector }}}
{{- end -}}
{{- end -}}

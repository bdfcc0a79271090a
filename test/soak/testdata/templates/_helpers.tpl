{{- define "selector" -}}
{{- if eq .Values.selector "short" -}}
{app: {{ .Release.Name }}}
{{- else -}}
{app: {{ .Release.Name }}, tier: {{ .Values.selector }}}
{{- end -}}
{{- end -}}

{{- define "labels" -}}
{{ set (include "selector" . | fromYaml) "part" .Values.part | toJson }}
{{- end -}}

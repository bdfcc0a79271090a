{{- /* Each hook succeeds only if the Service "web" gives it the answer that it expects. */}}
{{- range $event, $answer := .Values.hooks }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $event }}
  annotations: {helm.sh/hook: {{ $event }}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: check
        image: {{ $.Values.image }}
        args: [expect, "http://$(WEB_SERVICE_HOST)", {{ quote $answer }}]
{{- end }}

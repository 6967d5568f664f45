{{- if .Values.dashboard.enabled }}
{{- $metadata := include "tskstream.metadata" (list . .Values.dashboard.labels) | fromYaml }}
apiVersion: v1
kind: ConfigMap
metadata: {{- set $metadata "name" (print $metadata.name "-dashboard") | toYaml | nindent 2 }}
data:
  tskstream.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}

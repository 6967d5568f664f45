{{- if .Values.prometheusRule.enabled }}
{{- /* The Operator names the job after the Service. */}}
{{- $own := printf `namespace="%s", job="%s"` .Release.Namespace (include "tskstream.fullname" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tskstream.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- .Files.Get "files/rules.yaml" | replace `job=~".*tskstream.*"` $own | fromYaml | toYaml | nindent 2 }}
{{- end }}

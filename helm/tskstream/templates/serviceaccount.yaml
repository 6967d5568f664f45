{{- if .Values.serviceAccount.create }}
{{- $metadata := include "tskstream.metadata" (list .) | fromYaml }}
{{- $own := dict "name" (include "tskstream.serviceAccount" .) "annotations" .Values.serviceAccount.annotations }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- merge $own $metadata | toYaml | nindent 2 }}
{{- end }}

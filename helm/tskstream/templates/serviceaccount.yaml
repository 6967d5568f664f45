{{- if .Values.serviceAccount.create }}
{{- $metadata := include "tskstream.metadata" (list .) | fromYaml }}
{{- /* With these, an install adopts the account if it was made beforehand, for a Job. */}}
{{- $owner := dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- $own := dict "name" (include "tskstream.serviceAccount" .) "annotations" (merge $owner .Values.serviceAccount.annotations) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- merge $own $metadata | toYaml | nindent 2 }}
{{- end }}

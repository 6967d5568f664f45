{{- /* KEDA takes no part of a login as a plain value, not even the user's name. */ -}}
{{- if and .Values.keda.enabled (not .Values.keda.authenticationRef) }}
{{- with (include "tskstream.kedaLogin" . | fromJson).values }}
{{- $metadata := include "tskstream.metadata" (list $) | fromYaml }}
apiVersion: v1
kind: Secret
metadata: {{- set $metadata "name" (print $metadata.name "-keda") | toYaml | nindent 2 }}
data:
  {{- range $parameter, $value := . }}
  {{ $parameter }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- if and .Values.keda.enabled (not .Values.keda.authenticationRef) }}
{{- with (include "tskstream.kedaLogin" . | fromJson).references }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "tskstream.metadata" (list $) | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $parameter, $secret := . }}
    - {parameter: {{ $parameter }}, name: {{ quote $secret.name }}, key: {{ quote $secret.key }}}
    {{- end }}
{{- end }}
{{- end }}

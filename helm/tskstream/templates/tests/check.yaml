{{- $name := include "tskstream.fullname" . -}}
{{- $workers := printf "http://%s:%d" $name (int .Values.settings.http_port) -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-check
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tskstream.podLabels" (list . "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "tskstream.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - {{ include "tskstream.container" (list . (list "check" "--workers" $workers)) | indent 6 | trim }}

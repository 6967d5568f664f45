{{- if .Values.job }}
{{- /* Without a name, so that no release can hold it and run it again at an upgrade. */}}
apiVersion: batch/v1
kind: Job
metadata:
  generateName: {{ include "tskstream.fullname" . }}-
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tskstream.podLabels" (list . "job") | nindent 4 }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {{- include "tskstream.podLabels" (list . "job") | nindent 8 }}
      {{- /* Not from the ConfigMap, which is absent before an install, and may be out of date. */}}
      annotations:
        tskstream/settings: | {{- include "tskstream.toml" . | trim | nindent 10 }}
    spec:
      {{- $root := dict "Values" .Values "Release" .Release "settingsAnnotation" "tskstream/settings" }}
      {{- include "tskstream.pod" $root | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "tskstream.container" (list . .Values.job) | indent 10 | trim }}
{{- end }}

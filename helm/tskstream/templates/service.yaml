apiVersion: v1
kind: Service
metadata: {{- include "tskstream.metadata" (list .) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tskstream.workerSelector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.settings.http_port }}, targetPort: http}

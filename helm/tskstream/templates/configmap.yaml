apiVersion: v1
kind: ConfigMap
metadata: {{- include "tskstream.metadata" (list .) | nindent 2 }}
data:
  tskstream.toml: | {{- include "tskstream.toml" . | trim | nindent 4 }}

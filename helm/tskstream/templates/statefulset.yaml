{{- /* A pod's name is part of its transactional id, so a restart ends its last open transaction. */ -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tskstream.metadata" (list .) | nindent 2 }}
spec:
  serviceName: {{ include "tskstream.fullname" . }}
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "tskstream.workerSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tskstream.podLabels" (list . "worker") | nindent 8 }}
      annotations:
        checksum/config: {{ include "tskstream.toml" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "tskstream.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "tskstream.workerSelector" . | nindent 20 }}
        {{- end }}
      containers:
        - {{ include "tskstream.container" (list . (list "run")) | indent 10 | trim }}
          ports:
            - {name: http, containerPort: {{ .Values.settings.http_port }}}
          {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
          {{ $probe }}Probe:
            httpGet: {path: {{ $path }}, port: http}
            {{- toYaml (get $.Values.probes $probe) | nindent 12 }}
          {{- end }}

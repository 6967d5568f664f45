{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- $settings := include "tskstream.settings" . | fromJson }}
{{- $trigger := dict
  "bootstrapServers" $settings.bootstrap_servers
  "consumerGroup" $settings.name
  "topic" (get $settings "topics.events" | default (print $settings.name ".events"))
  "lagThreshold" ($keda.lagThreshold | int64 | toString)
  "offsetResetPolicy" "earliest"
}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "tskstream.metadata" (list .) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "tskstream.fullname" . }}}
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        {{- /* Each change is a rebalance, so shrink slowly. */}}
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
  triggers:
    - type: kafka
      metadata: {{- mergeOverwrite $trigger $keda.metadata | toYaml | nindent 8 }}
      {{- with $keda.authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}

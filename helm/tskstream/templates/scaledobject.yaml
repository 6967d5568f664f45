{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- $settings := include "tskstream.workerSettings" . | fromJson }}
{{- $plain := $settings.plain }}
{{- $name := required "KEDA needs the name in settings, not in a Secret" $plain.name }}
{{- $start := get $plain "start_from.events" | default $plain.start_from | default "earliest" }}
{{- $trigger := dict
  "bootstrapServers" (include "tskstream.qualified" (list . (get $plain "bootstrap_servers")))
  "consumerGroup" $name
  "topic" (get $plain "topics.events" | default (print $name ".events"))
  "lagThreshold" ($keda.lagThreshold | int64 | toString)
  "offsetResetPolicy" (eq $start "earliest" | ternary "earliest" "latest")
}}
{{- range $setting, $field := dict "bootstrap_servers" "bootstrapServers" "topics.events" "topic" }}
{{- if and (hasKey $settings.secret $setting) (not (hasKey $keda.metadata $field)) }}
{{- $variable := print "TSKSTREAM_" ($setting | replace "." "__" | upper) }}
{{- $_ := set (unset $trigger $field) (print $field "FromEnv") $variable }}
{{- end }}
{{- end }}
{{- $authentication := $keda.authenticationRef }}
{{- if not $authentication }}
{{- $login := include "tskstream.kedaLogin" . | fromJson }}
{{- $trigger = merge $trigger $login.metadata }}
{{- if $login.references }}{{ $authentication = include "tskstream.fullname" . }}{{ end }}
{{- end }}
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
      {{- with $authentication }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}

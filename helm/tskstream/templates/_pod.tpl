{{/* What the workers, the test and one-off commands share, so that they run as the same user. */}}
{{- define "tskstream.pod" -}}
serviceAccountName: {{ include "tskstream.serviceAccount" . }}
automountServiceAccountToken: false
{{- /* A Service named tskstream would add TSKSTREAM_* variables, which are unknown settings. */}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
volumes:
  - name: config
    {{- if .settingsAnnotation }}
    downwardAPI:
      items:
        - path: tskstream.toml
          fieldRef: {fieldPath: "metadata.annotations['{{ .settingsAnnotation }}']"}
    {{- else }}
    configMap: {name: {{ include "tskstream.fullname" . }}}
    {{- end }}
  - name: tmp
    emptyDir: {sizeLimit: 256Mi}
  {{- range $index, $name := .Values.secretFiles }}
  - name: secret-{{ $index }}
    secret: {secretName: {{ quote $name }}, defaultMode: 288} {{- /* 0440 */}}
  {{- end }}
  {{- with .Values.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* Takes the root, and the arguments of `tskstream`. */}}
{{- define "tskstream.container" -}}
{{- $values := (first .).Values -}}
name: tskstream
image: {{ include "tskstream.image" (first .) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args: {{ concat (last . | toStrings) (list "--config" "/etc/tskstream/config/tskstream.toml") | toJson }}
env:
  - name: TSKSTREAM_INSTANCE_ID
    valueFrom:
      fieldRef: {fieldPath: metadata.name}
  {{- range $setting, $secret := $values.secretSettings }}
  - name: TSKSTREAM_{{ $setting | replace "." "__" | upper }}
    valueFrom:
      secretKeyRef: {{ toJson $secret }}
  {{- end }}
  {{- with $values.env }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with $values.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
securityContext: {{- toYaml $values.securityContext | nindent 2 }}
resources: {{- toYaml $values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: config, mountPath: /etc/tskstream/config, readOnly: true}
  - {name: tmp, mountPath: /tmp}
  {{- range $index, $name := $values.secretFiles }}
  - {name: secret-{{ $index }}, mountPath: /etc/tskstream/secrets/{{ $name }}, readOnly: true}
  {{- end }}
  {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* Takes the root and a component. podLabels may carry workload identity. */}}
{{- define "tskstream.podLabels" -}}
{{ include "tskstream.releaseLabels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- with (first .).Values.podLabels }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}

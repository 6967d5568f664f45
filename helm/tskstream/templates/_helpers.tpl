{{/* Always holds "tskstream", and leaves room for a StatefulSet's suffixes. */}}
{{- define "tskstream.fullname" -}}
{{- if contains "tskstream" (trunc 52 .Release.Name) -}}
{{- .Release.Name | trunc 52 | trimSuffix "-" -}}
{{- else -}}
{{- .Release.Name | trunc 42 | trimSuffix "-" }}-tskstream
{{- end -}}
{{- end -}}

{{- define "tskstream.releaseLabels" -}}
app.kubernetes.io/name: tskstream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tskstream.workerSelector" -}}
{{ include "tskstream.releaseLabels" . }}
app.kubernetes.io/component: worker
{{- end -}}

{{/* The name and labels of a resource. Takes the root and more labels. */}}
{{- define "tskstream.metadata" -}}
{{- $root := first . -}}
name: {{ include "tskstream.fullname" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "tskstream.releaseLabels" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
  {{- range rest . }}{{ with . }}{{ toYaml . | nindent 2 }}{{ end }}{{ end }}
{{- end -}}

{{- define "tskstream.serviceAccount" -}}
{{- $account := .Values.serviceAccount -}}
{{- $account.name | default (ternary (include "tskstream.fullname" .) "default" $account.create) -}}
{{- end -}}

{{- define "tskstream.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end -}}

{{/* Puts the leaves of `table` into `flat`, under dotted keys. */}}
{{- define "tskstream.flatten" -}}
{{- range $key, $value := .table -}}
{{- if kindIs "map" $value -}}
{{- include "tskstream.flatten" (dict "table" $value "prefix" (print $.prefix $key ".") "flat" $.flat) -}}
{{- else if not (kindIs "invalid" $value) -}}
{{- $_ := set $.flat (print $.prefix $key) $value -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The settings by dotted key, as JSON. */}}
{{- define "tskstream.settings" -}}
{{- $flat := dict -}}
{{- include "tskstream.flatten" (dict "table" .Values.settings "prefix" "" "flat" $flat) -}}
{{- $_ := set $flat "name" (.Values.settings.name | default .Release.Name) -}}
{{- range $key, $_ := $flat -}}
{{- if regexMatch "(password|secret|passphrase|key[._]pem)$" $key -}}
{{- fail (printf "settings.%s would be stored in a ConfigMap: put it in a Secret, and name that in secretSettings" $key) -}}
{{- end -}}
{{- end -}}
{{- if and (hasPrefix "file:" .Values.settings.checkpoint_url) (not .Values.extraVolumeMounts) -}}
{{- fail "settings.checkpoint_url is a folder: mount a volume that all workers share, with extraVolumes and extraVolumeMounts" -}}
{{- end -}}
{{- toJson $flat -}}
{{- end -}}

{{/* Not toToml, which can write a whole number as a float. */}}
{{- define "tskstream.toml" -}}
{{- range $key, $value := include "tskstream.settings" . | fromJson -}}
{{ toJson $key }} = {{ toJson $value }}
{{ end -}}
{{- end -}}

{{/*
The settings as a worker ends up with them, as JSON: `plain` values, and `secret` references.
As in the worker, variables win, `__` is a dot, and so is `_` in a kafka.* name.
*/}}
{{- define "tskstream.workerSettings" -}}
{{- $given := list -}}
{{- range $key, $value := include "tskstream.settings" . | fromJson -}}
{{- $given = append $given (list $key "plain" (toString $value)) -}}
{{- end -}}
{{- range $key, $reference := .Values.secretSettings -}}
{{- $given = append $given (list $key "secret" $reference) -}}
{{- end -}}
{{- range .Values.env -}}
{{- if hasPrefix "TSKSTREAM_" .name -}}
{{- $key := trimPrefix "TSKSTREAM_" .name -}}
{{- with .value }}{{ $given = append $given (list $key "plain" .) }}{{ end -}}
{{- with dig "valueFrom" "secretKeyRef" nil . }}{{ $given = append $given (list $key "secret" .) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- $found := dict "plain" dict "secret" dict -}}
{{- range $given -}}
{{- $key := first . | lower | replace "__" "." -}}
{{- if hasPrefix "kafka." $key }}{{ $key = replace "_" "." $key }}{{ end -}}
{{- $_ := unset $found.plain $key }}{{ $_ = unset $found.secret $key -}}
{{- $_ = set (get $found (index . 1)) $key (last .) -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{/* Takes the root and some servers. KEDA dials from its own namespace, where `kafka` means nothing. */}}
{{- define "tskstream.qualified" -}}
{{- $servers := list -}}
{{- range last . | nospace | splitList "," | compact -}}
{{- $server := regexReplaceAll `^\w+://` . "" -}}
{{- if not (regexMatch `:\d+$` $server) }}{{ $server = print $server ":9092" }}{{ end -}}
{{- $qualified := printf "${1}.%s.svc:" (first $).Release.Namespace -}}
{{- $servers = append $servers (regexReplaceAll `^([\w-]+):` $server $qualified) -}}
{{- end -}}
{{- join "," $servers -}}
{{- end -}}

{{/* The workers' login in KEDA's words, as JSON: `metadata`, `values`, and `references` to Secrets. */}}
{{- define "tskstream.kedaLogin" -}}
{{- $settings := include "tskstream.workerSettings" . | fromJson -}}
{{- $plain := $settings.plain -}}
{{- $login := dict "metadata" dict "values" dict "references" dict -}}
{{- $advice := "give it in settings, secretSettings or secretFiles, or name your own TriggerAuthentication in keda.authenticationRef" -}}
{{- $parameters := dict -}}
{{- if hasKey $settings.secret "kafka.security.protocol" -}}
{{- fail "KEDA needs kafka.security.protocol in settings, or your own TriggerAuthentication in keda.authenticationRef" -}}
{{- end -}}
{{- $protocol := get $plain "kafka.security.protocol" | upper -}}
{{- if hasSuffix "SSL" $protocol -}}
{{- $_ := set $login.metadata "tls" "enable" -}}
{{- $parameters = dict "ssl.ca.pem" "ca" "ssl.certificate.pem" "cert" "ssl.key.pem" "key" "ssl.key.password" "keyPassword" -}}
{{- range $property, $parameter := dict "ssl.ca.location" "ca" "ssl.certificate.location" "cert" "ssl.key.location" "key" -}}
{{- $path := get $plain (print "kafka." $property) -}}
{{- if hasPrefix "/etc/tskstream/secrets/" $path -}}
{{- $_ := set $login.references $parameter (dict "name" (dir $path | base) "key" (base $path)) -}}
{{- else if and $path (not (regexMatch "^(probe$|/etc/ssl/)" $path)) -}}
{{- fail (printf "KEDA cannot read the file of kafka.%s: %s" $property $advice) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $needed := dict -}}
{{- if hasPrefix "SASL" $protocol -}}
{{- $mechanism := get $plain "kafka.sasl.mechanism" | default (get $plain "kafka.sasl.mechanisms") | upper -}}
{{- $names := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" "OAUTHBEARER" "oauthbearer" -}}
{{- $_ := get $names $mechanism | required (print "KEDA needs kafka.sasl.mechanism: " $advice) | set $login.metadata "sasl" -}}
{{- $needed = dict "sasl.username" "username" "sasl.password" "password" -}}
{{- if eq $mechanism "OAUTHBEARER" -}}
{{- $needed = dict "sasl.oauthbearer.client.id" "username" "sasl.oauthbearer.client.secret" "password" "sasl.oauthbearer.token.endpoint.url" "oauthTokenEndpointUri" -}}
{{- $parameters = merge $parameters (dict "sasl.oauthbearer.scope" "scopes" "sasl.oauthbearer.extensions" "oauthExtensions") -}}
{{- end -}}
{{- end -}}
{{- range $property, $parameter := merge $parameters $needed -}}
{{- $key := print "kafka." $property -}}
{{- if hasKey $settings.secret $key -}}
{{- $_ := set $login.references $parameter (get $settings.secret $key) -}}
{{- else if hasKey $plain $key -}}
{{- $_ := set $login.values $parameter (get $plain $key) -}}
{{- $_ = set $login.references $parameter (dict "name" (print (include "tskstream.fullname" $) "-keda") "key" $parameter) -}}
{{- else if hasKey $needed $property -}}
{{- fail (printf "KEDA needs %s: %s" $key $advice) -}}
{{- end -}}
{{- end -}}
{{- toJson $login -}}
{{- end -}}

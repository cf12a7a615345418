{{/* Each service that the estate runs: its kind, whom it calls, and its settings. As JSON. */}}
{{- define "locum.services" -}}
{{- $estate := fromYaml (required "Give the estate: --set-file estate=locum.yaml" .Values.estate | default "{}") -}}
{{- if $estate.Error }}{{ fail (printf "The estate is not YAML: %s" $estate.Error) }}{{ end -}}
{{- if and $estate.development (not .Values.allowDevelopment) -}}
  {{- fail "The estate has `development: true`, so anyone may sign in as anyone. Remove it, or set allowDevelopment." -}}
{{- end -}}
{{- $gateway := $estate.gateway | default dict -}}
{{- if and $gateway.limits (not (or $gateway.limits_url $gateway.limits_url_env)) -}}
  {{- fail "Each replica of the gateway would count its own limits. Give gateway.limits_url_env." -}}
{{- end -}}
{{- $all := dict -}}
{{- $agents := list -}}
{{- range $name, $entry := $estate.agents }}{{ if $entry.app -}}
  {{- $agents = append $agents $name -}}
  {{- $calls := concat (list "identity" "gateway") ($entry.tool_servers | default list) ($entry.peers | default list) -}}
  {{- $_ := set $all $name (dict "kind" "specialist" "database" true "calls" $calls) -}}
{{- end }}{{ end -}}
{{- range $name, $entry := $estate.tool_servers }}{{ if $entry.app -}}
  {{- $_ := set $all $name (dict "kind" "tool-server" "database" (not (empty $entry.database)) "calls" (list "identity")) -}}
{{- end }}{{ end -}}
{{- $own := dict
  "identity" (concat (list "console" "gateway" "assistant") $agents)
  "assistant" (concat (list "identity" "gateway") $agents)
  "gateway" (list "identity")
  "console" (list "identity" "assistant" "gateway") -}}
{{- range $name, $calls := $own -}}
  {{- $entry := get $estate $name | default dict -}}
  {{- if ne (toString (dig "enabled" true $entry)) "false" -}}
    {{- $host := ternary (urlParse ($entry.url | default "")).hostname (printf "%s.%s" $name $.Values.domain) (not (empty $entry.url)) -}}
    {{- $_ := set $all $name (dict "kind" "public" "database" true "calls" $calls "host" $host) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $_ := .Values.services -}}
  {{- if not (hasKey $all $name) }}{{ fail (printf "services.%s: the estate runs no such service." $name) }}{{ end -}}
{{- end -}}
{{- range $name, $service := $all -}}
  {{- $settings := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $name | default dict) -}}
  {{- $image := $settings.image | default (printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion)) -}}
  {{- $_ := merge $service (dict "settings" $settings "image" $image "object" (printf "%s-%s" $.Release.Name (replace "_" "-" $name))) -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* Takes the root and a service's name. */}}
{{- define "locum.labels" -}}
app.kubernetes.io/name: locum
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . | quote }}
{{- end -}}

{{- define "locum.files" -}}
{{- toYaml (merge (dict "locum.yaml" .Values.estate) .Values.files) -}}
{{- end -}}

{{- define "locum.scheme" -}}{{ ternary "http" "https" .Values.trustedNetwork }}{{- end -}}

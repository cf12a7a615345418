{{/* Each service that the estate runs: its kind, whom it calls, and its settings. As JSON. */}}
{{- define "locum.services" -}}
{{- $estate := fromYaml (required "Give the estate: --set-file estate=locum.yaml" .Values.estate | default "{}") -}}
{{- if $estate.Error }}{{ fail (printf "The estate is not YAML: %s" $estate.Error) }}{{ end -}}
{{- $off := list "" "false" "no" "off" "n" "f" "0" -}}
{{- $development := include "locum.setting" (list . $estate.development) | lower -}}
{{- if not (or (has $development $off) .Values.allowDevelopment) -}}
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
  {{- $calls := list "identity" "gateway" -}}
  {{- range concat ($entry.tool_servers | default list) ($entry.peers | default list) -}}
    {{- $calls = append $calls (include "locum.setting" (list $ .)) -}}
  {{- end -}}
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
  {{- if not (has (include "locum.setting" (list $ (dig "enabled" true $entry)) | lower) $off) -}}
    {{- $url := include "locum.setting" (list $ $entry.url) -}}
    {{- $host := (urlParse $url).hostname | default (printf "%s.%s" $name $.Values.domain) -}}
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

{{/* Takes the root and a value of the estate, and fills its variables from `env`. */}}
{{- define "locum.setting" -}}
{{- $env := (first .).Values.env }}{{ $text := last . | default "" | toString -}}
{{- range $use := regexFindAll "\\$\\{[^}]*\\}" $text -1 -}}
  {{- $parts := $use | trimPrefix "${" | trimSuffix "}" | splitn ":-" 2 -}}
  {{- if not (or (hasKey $env $parts._0) (contains ":-" $use)) -}}
    {{- fail (printf "The chart needs the estate's variable %s. Give it in `env`." $parts._0) -}}
  {{- end -}}
  {{- $text = replace $use (get $env $parts._0 | toString | default $parts._1 | default "") $text -}}
{{- end -}}
{{- $text -}}
{{- end -}}

{{/* Takes the root and a service's name. */}}
{{- define "locum.labels" -}}
app.kubernetes.io/name: locum
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . | quote }}
{{- end -}}

{{- define "locum.files" -}}
{{- range $name, $_ := .Values.files }}{{ if contains "/" $name -}}
  {{- fail (printf "files.%s: each file lies beside locum.yaml, in no folder." $name) -}}
{{- end }}{{ end -}}
{{- toYaml (merge (dict "locum.yaml" .Values.estate) .Values.files) -}}
{{- end -}}

{{- define "locum.scheme" -}}{{ ternary "http" "https" .Values.trustedNetwork }}{{- end -}}

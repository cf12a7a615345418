{{- define "locum.peers" -}}
{{- $peers := list -}}
{{- range last . }}{{ $peers = append $peers (dict "podSelector" (dict "matchLabels" (include "locum.labels" (list (first $) .) | fromYaml))) }}{{ end -}}
{{- toJson $peers -}}
{{- end -}}

{{- if .Values.network.enabled }}
{{- $services := include "locum.services" . | fromJson }}
{{- $network := .Values.network }}
{{- $api := list (dict "port" 8080) }}
{{- range $name, $service := $services }}

{{- $callers := list }}
{{- range $other, $each := $services }}{{ if has $name $each.calls }}{{ $callers = append $callers $other }}{{ end }}{{ end }}
{{- $from := concat (include "locum.peers" (list $ $callers) | fromJsonArray) $network.monitoring }}
{{- if eq $service.kind "public" }}{{ $from = concat $from $network.ingressController }}{{ end }}
{{- $ingress := $service.settings.ingress }}
{{- /* A rule with no peers would admit everyone. */}}
{{- if $from }}{{ $ingress = append $ingress (dict "from" $from "ports" $api) }}{{ end }}

{{- $to := include "locum.peers" (list $ $service.calls) | fromJsonArray }}
{{- $egress := concat (list (dict "to" $to "ports" $api)) $network.dns $network.telemetry $service.settings.egress }}
{{- if $service.database }}
  {{- $egress = concat $egress (ternary $network.domainDatabase $network.servicesDatabase (eq $service.kind "tool-server")) }}
{{- end }}
{{- if eq $name "gateway" }}{{ $egress = concat $egress $network.limitsStore $network.modelProviders }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $service.object }}
spec:
  podSelector:
    matchLabels: {{- include "locum.labels" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress: {{- toYaml $ingress | nindent 4 }}
  egress: {{- toYaml $egress | nindent 4 }}
{{- end }}
{{- end }}

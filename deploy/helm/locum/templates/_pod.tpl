{{- define "locum.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{/* Takes the root, a service, and the name of the volume that holds its secret. */}}
{{- define "locum.container" -}}
{{- $root := index . 0 }}{{ $service := index . 1 -}}
{{- $env := dict
  "LOCUM_FILE" "/etc/locum/locum.yaml"
  "LOCUM_SECRETS_DIR" "/run/secrets/locum"
  "LOCUM_LISTEN" "0.0.0.0:8080"
  "LOCUM_SERVICE_URL" (printf "%s://%s-{service}:8080" (include "locum.scheme" $root) $root.Release.Name)
  "LOCUM_PUBLIC_URL" (printf "https://{service}.%s" $root.Values.domain)
  "LOCUM_TRUSTED_NETWORK" $root.Values.trustedNetwork
  "LOCUM_DRAIN_SECONDS" $root.Values.drainSeconds -}}
{{- if not $root.Values.trustedNetwork }}{{ $_ := set $env "LOCUM_CERTIFICATE" "/run/secrets/locum/tls.pem" }}{{ end -}}
image: {{ $service.image | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{ toJson $service.settings.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
{{- range $name, $value := mergeOverwrite $env $root.Values.env $service.settings.env }}
  - {name: {{ $name | quote }}, value: {{ $value | toString | quote }}}
{{- end }}
volumeMounts:
  - {name: estate, mountPath: /etc/locum, readOnly: true}
  - {name: {{ index . 2 }}, mountPath: /run/secrets/locum, readOnly: true}
{{- end -}}

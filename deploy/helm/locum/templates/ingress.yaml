{{- if .Values.ingress.enabled }}
{{- $services := include "locum.services" . | fromJson }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  {{- $toPods := dict "nginx.ingress.kubernetes.io/backend-protocol" (include "locum.scheme" . | upper) }}
  annotations: {{ toJson (mergeOverwrite $toPods .Values.ingress.annotations) }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls:
    - secretName: {{ .Values.ingress.tlsSecret | default (printf "%s-ingress" .Release.Name) }}
      hosts:
        {{- range $services }}{{ with .host }}
        - {{ . | quote }}
        {{- end }}{{ end }}
  rules:
    {{- range $services }}{{ if .host }}
    - host: {{ .host | quote }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ .object }}, port: {number: 8080}}}}
    {{- end }}{{ end }}
{{- end }}

{{- if .Values.migrationJob }}
{{- $services := include "locum.services" . | fromJson }}
{{- $labels := include "locum.labels" (list . "locum.migration") }}
# It runs before anything else of the release is changed, so it has its own copy of the estate.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}.migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data: {{- include "locum.files" . | nindent 2 }}
{{- if .Values.network.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}.migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{ concat .Values.network.dns .Values.network.servicesDatabase .Values.network.domainDatabase | toJson }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "locum.pod" . | nindent 6 }}
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.defaults.nodeSelector }}
      tolerations: {{ toJson .Values.defaults.tolerations }}
      # One after another, each with only its own service's secret.
      initContainers:
        {{- range $name, $service := omit $services "identity" }}{{ if $service.database }}
        - name: {{ replace "_" "-" $name }}
          args: [migrate, {{ $name | quote }}]
          {{- include "locum.container" (list $ $service $service.object) | nindent 10 }}
        {{- end }}{{ end }}
      containers:
        - name: identity
          args: [migrate, identity]
          {{- include "locum.container" (list $ $services.identity $services.identity.object) | nindent 10 }}
      volumes:
        - name: estate
          configMap: {name: {{ .Release.Name }}.migration}
        {{- range $services }}{{ if .database }}
        - name: {{ .object }}
          secret: {secretName: {{ .object }}, defaultMode: 288}
        {{- end }}{{ end }}
{{- end }}

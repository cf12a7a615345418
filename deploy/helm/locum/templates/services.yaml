apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-estate
data: {{- include "locum.files" . | nindent 2 }}
{{- range $name, $service := include "locum.services" . | fromJson }}
{{- $labels := include "locum.labels" (list $ $name) }}
{{- $scheme := include "locum.scheme" $ }}
{{- $settings := $service.settings }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $service.object }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $settings.autoscaling.enabled }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/estate: {{ include "locum.files" $ | sha256sum }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        prometheus.io/scheme: {{ $scheme }}
        {{- with $settings.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "locum.pod" $ | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 10 }}
      nodeSelector: {{ toJson $settings.nodeSelector }}
      tolerations: {{ toJson $settings.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      containers:
        - name: locum
          args: [serve, {{ $name | quote }}]
          {{- include "locum.container" (list $ $service "secret") | nindent 10 }}
          ports: [{name: api, containerPort: 8080}]
          lifecycle:
            preStop: {sleep: {seconds: 5}}  # Until the cluster has stopped sending it new requests.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ upper $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
      volumes:
        - name: estate
          configMap: {name: {{ $.Release.Name }}-estate}
        - name: secret
          projected:
            defaultMode: 288  # 0440
            sources:
              - secret: {name: {{ $service.object }}}
              {{- if not $.Values.trustedNetwork }}
              - secret: {name: {{ $service.object }}-tls, items: [{key: tls-combined.pem, path: tls.pem}]}
              {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $service.object }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: {{ $scheme }}, port: 8080, targetPort: api, appProtocol: {{ $scheme }}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $service.object }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- if $settings.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $service.object }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $service.object }}}
  minReplicas: {{ $settings.replicas }}
  maxReplicas: {{ $settings.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ $settings.autoscaling.cpu }}}}
{{- end }}
{{- end }}

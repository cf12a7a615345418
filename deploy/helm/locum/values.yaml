# The text of locum.yaml: --set-file estate=locum.yaml
estate: ""
# Files beside it that it names, such as a CA or an OpenAPI file: --set-file files.ca\.pem=ca.pem
files: {}
# An estate with `development: true` is refused without this.
allowDevelopment: false

image:
  repository: locum
  tag: ""  # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# People reach the console, identity, the assistant and the gateway at https://NAME.DOMAIN.
domain: locum.example.com
ingress:
  enabled: true
  className: ""
  tlsSecret: ""
  annotations: {}  # Unless the network is trusted, the controller must speak HTTPS to the pods. ingress-nginx is told so.

# true: the services talk in plain HTTP, as inside a mesh that encrypts for them.
# false: each serves HTTPS, from `tls-combined.pem` (its key and chain) in the Secret RELEASE-NAME-tls.
trustedNetwork: false

# For every service: the variables of locum.yaml, and OTEL_*. Secrets belong in the Secret RELEASE-NAME.
env: {}
drainSeconds: 25
migrationJob: true

defaults:
  replicas: 2  # With autoscaling, the fewest.
  autoscaling: {enabled: true, maxReplicas: 6, cpu: 75}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 768Mi}
  image: ""  # Another, for a specialist that is built on its own.
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # More NetworkPolicy rules, as for an identity provider, a webhook, an outside API or an agent elsewhere.
  egress: []
  ingress: []

# Any of `defaults`, by a service's name.
services: {}

# Each list holds NetworkPolicy rules. Replace those that do not fit your cluster.
network:
  enabled: true
  dns:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  # For all but the tool servers.
  servicesDatabase:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: state-db}}}]
      ports: [{port: 5432}]
  # For the tool servers alone.
  domainDatabase:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: domain-db}}}]
      ports: [{port: 5432}]
  # For the gateway alone.
  limitsStore:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/name: valkey}}}]
      ports: [{port: 6379}]
  modelProviders:
    - to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}}]
      ports: [{port: 443}]
  telemetry: []
  # These two hold peers, and not rules.
  ingressController: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  monitoring: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]

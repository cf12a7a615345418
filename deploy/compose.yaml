# The demo, with a container for each service. docs/deployment.md has the commands.
# Anyone who reaches its port can sign in as any demo user, so that is on loopback.
name: locum

x-service: &service
  image: locum
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes: ["../agents/locum_agents/classic_models/locum.yaml:/app/locum.yaml:ro"]
  environment:
    LOCUM_SERVICE_URL: "http://{service}:8080"
    LOCUM_PUBLIC_URL: "http://{service}.localhost:8700"
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 10s
    start_period: 3m

x-specialist: &specialist
  <<: *service
  networks: [agents, tools, state]

x-tool-server: &tool-server
  <<: *service
  networks: [tools, domain]

x-database: &database
  image: postgres:17
  restart: unless-stopped
  # Its superuser has a password that nobody knows, and is reached with `docker compose exec`.
  entrypoint: [sh, -c, 'POSTGRES_PASSWORD=$$(head -c 24 /dev/urandom | base64) exec docker-entrypoint.sh postgres']

services:
  proxy:
    image: nginx:1.29-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:8700:8700"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks: [front, outside]

  console:
    <<: *service
    command: [serve, console]
    env_file: secrets/console.env
    networks: [front, state]
  identity:
    <<: *service
    command: [serve, identity]
    env_file: secrets/identity.env
    networks: [front, agents, tools, state]
  gateway:
    <<: *service
    command: [serve, gateway]
    env_file: secrets/gateway.env
    networks: [front, agents, state, outside]
  assistant:
    <<: *service
    command: [serve, assistant]
    env_file: secrets/assistant.env
    networks: [front, agents, state]

  sales: {<<: *specialist, command: [serve, sales], env_file: secrets/sales.env}
  catalogue: {<<: *specialist, command: [serve, catalogue], env_file: secrets/catalogue.env}
  support: {<<: *specialist, command: [serve, support], env_file: secrets/support.env}
  supply: {<<: *specialist, command: [serve, supply], env_file: secrets/supply.env}
  collections: {<<: *specialist, command: [serve, collections], env_file: secrets/collections.env}

  sales-tools: {<<: *tool-server, command: [serve, sales-tools], env_file: secrets/sales-tools.env}
  catalogue-tools: {<<: *tool-server, command: [serve, catalogue-tools], env_file: secrets/catalogue-tools.env}
  support-tools: {<<: *tool-server, command: [serve, support-tools], env_file: secrets/support-tools.env}
  supply-tools: {<<: *tool-server, command: [serve, supply-tools], env_file: secrets/supply-tools.env}
  collections-tools: {<<: *tool-server, command: [serve, collections-tools], env_file: secrets/collections-tools.env}

  state-db:
    <<: *database
    volumes: ["state:/var/lib/postgresql/data", "./secrets/databases.sql:/docker-entrypoint-initdb.d/locum.sql:ro"]
    networks: [state]

  domain-db:
    <<: *database
    volumes: ["domain:/var/lib/postgresql/data", "./secrets/databases.sql:/docker-entrypoint-initdb.d/locum.sql:ro"]
    networks: [domain]

networks:
  outside:
  front: {internal: true}
  agents: {internal: true}
  tools: {internal: true}
  state: {internal: true}
  domain: {internal: true}

volumes:
  state:
  domain:

# Two replicas on one PostgreSQL, behind nginx on 127.0.0.1:7878. See docs/operations.md.
name: finis

x-replica: &replica
  build: {context: .., dockerfile: deploy/Dockerfile}
  command: [serve, --gateway-only, --listen, ":7878", --config, /etc/finis.yaml]
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ANTHROPIC_API_KEY:
    GEMINI_API_KEY:
    OPENAI_API_KEY:
    OPENROUTER_API_KEY:
  configs: [{source: finis, target: /etc/finis.yaml}]
  depends_on: {postgres: {condition: service_healthy}}
  mem_limit: 2g # finis sizes its allowance for requests and answers by this, or else by the whole machine
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 45s # the drain, the ledger's last commit and the last spans

services:
  finis-1:
    <<: *replica
    volumes: [home-1:/var/lib/finis]
  finis-2:
    <<: *replica
    volumes: [home-2:/var/lib/finis]
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: finis
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, finis], interval: 2s, retries: 30}
    restart: unless-stopped
  proxy:
    image: nginx:stable-alpine
    configs: [{source: nginx, target: /etc/nginx/conf.d/default.conf}]
    ports: ["127.0.0.1:7878:7878"]
    depends_on: # nginx looks their addresses up only when it starts
      finis-1: {condition: service_started, restart: true}
      finis-2: {condition: service_started, restart: true}
    restart: unless-stopped

configs:
  finis: {file: finis.yaml}
  nginx: {file: nginx.conf}

volumes:
  home-1:
  home-2:
  postgres:

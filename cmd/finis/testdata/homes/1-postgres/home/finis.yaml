listen: 127.0.0.1:0
providers:
  acme: {dialect: chat, base_url: "http://127.0.0.1:9000"}
  spare: {dialect: chat, base_url: "http://127.0.0.1:9000"}
models:
  fast: {routes: [&route {provider: acme, max_output_tokens: 1000, price: {input: 2, output: 10, cache_read: 0.2}}]}
  long: {routes: [*route]}
  slow: {routes: [*route]}
  free: {routes: [{provider: acme}]}
  either:
    routes:
      - {<<: *route, model: busy}
      - {<<: *route, provider: spare, model: fast}
agents:
  fake: {protocol: acp, command: [fake, fake-acp-agent]}
hooks:
  - {on: turn_ended, groups: [cut_off], command: [notify]}
database: postgres://finis@127.0.0.1/postgres?sslmode=disable

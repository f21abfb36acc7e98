# Redis and three servers that count into one name. See docs/operations.md.

x-app: &app
  build:
    context: .
    args:
      GO_IMAGE: ${HITRING_GO_IMAGE:-golang:1.26}
      BASE_IMAGE: ${HITRING_BASE_IMAGE:-alpine:3}
  command: [serve, --listen, "0.0.0.0:8080"]
  environment:
    HITRING_REDIS_URL: redis://redis:6379
    HITRING_NAME: ${HITRING_NAME:-requests}
    HITRING_TOKEN: ${HITRING_TOKEN:?set it to a secret for the HTTP API}
    HITRING_READ_TOKEN: ${HITRING_READ_TOKEN:-}
    HITRING_GATE_TOKEN: ${HITRING_GATE_TOKEN:-}
    HITRING_RETENTION: ${HITRING_RETENTION:-}
    HITRING_ON_OUTAGE: ${HITRING_ON_OUTAGE:-}
  depends_on: [redis] # so the apps stop first, and their last flush has somewhere to go
  networks: [front, back]
  dns: 127.0.0.1 # "redis" is the service below or nothing, never an outside host
  read_only: true
  cap_drop: [ALL]

services:
  redis:
    image: ${HITRING_REDIS_IMAGE:-redis:8-alpine}
    networks: [back]
  app1:
    <<: *app
    hostname: app1
    ports: ["127.0.0.1:${HITRING_APP1_PORT:-8081}:8080"]
  app2:
    <<: *app
    hostname: app2
    ports: ["127.0.0.1:${HITRING_APP2_PORT:-8082}:8080"]
  app3:
    <<: *app
    hostname: app3
    ports: ["127.0.0.1:${HITRING_APP3_PORT:-8083}:8080"]

networks:
  front: {}
  back:
    internal: true

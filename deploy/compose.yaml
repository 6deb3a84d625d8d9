# Kafka with SASL and ACLs, the gate and the example allocator. Run make-secrets.sh first.
name: fillgate

x-log: &log
  FILLGATE_LOG: kafka://kafka:19092
  FILLGATE_SECURITY_PROTOCOL: SASL_PLAINTEXT

x-fillgate: &fillgate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.2.1
    entrypoint: [bash, -ec]
    command:
      - |
        /opt/kafka/bin/kafka-storage.sh format --ignore-formatted --cluster-id ZmlsbGdhdGUtY29tcG9zZQ --config /etc/fillgate/server.properties
        exec /opt/kafka/bin/kafka-server-start.sh /etc/fillgate/server.properties
    volumes:
      - ./server.properties:/etc/fillgate/server.properties:ro
      - kafka:/var/lib/kafka/data
    secrets: [admin, feed, price-feed, agent, operator, gate, allocator, auditor]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/19092"]
      interval: 2s
      retries: 60
    restart: unless-stopped

  init:
    <<: *fillgate
    command: [init, --partitions, "4"]
    environment:
      <<: *log
      FILLGATE_SASL_USERNAME: admin
      FILLGATE_SASL_PASSWORD_FILE: /run/secrets/admin
    secrets: [admin]
    depends_on:
      kafka: {condition: service_healthy}

  policy:
    <<: *fillgate
    command: [policy, set, /etc/fillgate/policy.toml, --if-changed, --by, compose, --why, deploy/policy.toml]
    environment:
      <<: *log
      FILLGATE_SASL_USERNAME: fillgate-operator
      FILLGATE_SASL_PASSWORD_FILE: /run/secrets/operator
    volumes: ["./policy.toml:/etc/fillgate/policy.toml:ro"]
    secrets: [operator]
    depends_on:
      init: {condition: service_completed_successfully}

  gate:
    <<: *fillgate
    command: [run, --http, "0.0.0.0:8080"]
    environment:
      <<: *log
      FILLGATE_SASL_USERNAME: fillgate-gate
      FILLGATE_SASL_PASSWORD_FILE: /run/secrets/gate
      FILLGATE_HTTP_TOKENS_FILE: /run/secrets/tokens.toml
      FILLGATE_SIGNING_KEY: /run/secrets/checkpoint.key
      TMPDIR: /var/lib/fillgate # old evidence waits there, and /tmp is in memory
    volumes: ["snapshots:/var/lib/fillgate"]
    secrets: [gate, tokens.toml, checkpoint.key]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 5s
      start_period: 5m
    depends_on:
      policy: {condition: service_completed_successfully}
    restart: unless-stopped

  allocator:
    <<: *fillgate
    entrypoint: [python, -m, fillgate_allocator]
    command: [--host, 0.0.0.0, --port, "8090"]
    environment:
      <<: *log
      FILLGATE_SASL_USERNAME: fillgate-allocator
      FILLGATE_SASL_PASSWORD_FILE: /run/secrets/allocator
    secrets: [allocator]
    ports: ["127.0.0.1:8090:8090"]
    depends_on:
      init: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  kafka:
  snapshots:

secrets:
  admin: {file: secrets/admin}
  feed: {file: secrets/feed}
  price-feed: {file: secrets/price-feed}
  agent: {file: secrets/agent}
  operator: {file: secrets/operator}
  gate: {file: secrets/gate}
  allocator: {file: secrets/allocator}
  auditor: {file: secrets/auditor}
  tokens.toml: {file: secrets/tokens.toml}
  checkpoint.key: {file: secrets/checkpoint.key}

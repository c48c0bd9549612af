# docs/service.md goes with this file. Settings come from .env, which `passblame register` writes.
name: passblame

x-environment: &environment
  PASSBLAME_REDIS_URL: unix:///run/redis/redis.sock
  PASSBLAME_REDIS_PASSWORD: &password ${PASSBLAME_REDIS_PASSWORD:?set it in .env to the output of `openssl rand -hex 32`}
  PASSBLAME_RETENTION_DAYS:
  PASSBLAME_LEASE_SECONDS:
  PASSBLAME_WRITES_PER_HOUR:

x-store: &store
  PASSBLAME_ARTIFACTS_URL: ${PASSBLAME_ARTIFACTS_URL:-/var/lib/passblame-artifacts}
  PASSBLAME_ARTIFACTS_MAX_GB:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

x-socket: &socket redis-socket:/run/redis:ro

x-service: &service
  build: .
  user: "10001"
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: [*socket]
  depends_on:
    redis: { condition: service_healthy }
  # A worker ends when one of its processes dies, so only its link to Redis needs a check.
  healthcheck:
    test: [CMD, passblame, doctor, --role, schedule]
    interval: 60s
    timeout: 20s

services:
  redis:
    image: redis:7.2-bookworm
    user: redis
    restart: unless-stopped
    cap_drop: [ALL]
    # A project's `fetch` command has the worker's network, but not its files. So Redis is on no
    # network, and answers on a socket file.
    network_mode: none
    # The shell fills the password in, or `docker ps` would show it.
    command:
      - sh
      - -c
      - >-
        exec redis-server --port 0 --unixsocket /run/redis/redis.sock --unixsocketperm 777
        --requirepass "$$REDISCLI_AUTH"
        --appendonly yes --appendfsync always --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: *password
    volumes: ["redis:/data", "redis-socket:/run/redis"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -s /run/redis/redis.sock ping | grep -q PONG"]
      interval: 5s

  web:
    <<: *service
    command: passblame serve --host 0.0.0.0 --port 8000
    environment:
      <<: [*environment, *store]
      PASSBLAME_WEBHOOK_SECRET: ${PASSBLAME_WEBHOOK_SECRET:?set it in .env}
      PASSBLAME_PUBLIC_URL:
      PASSBLAME_OPERATOR_TOKEN:
    volumes: [*socket, "artifacts:/var/lib/passblame-artifacts:ro"]
    # For the proxy that ends TLS.
    ports: ["${PASSBLAME_LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz")
      interval: 15s

  publisher:
    <<: *service
    command: passblame worker --role publish
    environment:
      <<: [*environment, *store]
      PASSBLAME_GITHUB_URL:
      PASSBLAME_GITHUB_TOKEN:
      PASSBLAME_APP_ID:
      PASSBLAME_APP_KEY_FILE: /run/secrets/app-key
      PASSBLAME_REPOSITORIES:
      PASSBLAME_PUBLIC_URL:
    secrets: [app-key]
    volumes: [*socket, "publisher:/var/lib/passblame", "artifacts:/var/lib/passblame-artifacts"]

  scheduler:
    <<: *service
    command: passblame worker --role schedule
    network_mode: none
    environment:
      <<: *environment
      PASSBLAME_CATCH_UP_SECONDS:

  worker:
    <<: *service
    command: passblame worker --role build --role run
    # It reaches the internet, for `fetch` and S3, but no other service.
    networks: [builds]
    environment:
      <<: [*environment, *store]
      PASSBLAME_ALLOWED_MOUNTS:
      PASSBLAME_SANDBOX_MEMORY_GB:
    # Docker's defaults keep bubblewrap from making namespaces and mounting /proc.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
    # The first has no name, so that each replica gets its own.
    volumes: ["/var/lib/passblame", "artifacts:/var/lib/passblame-artifacts", *socket]
    healthcheck:
      test: [CMD, passblame, doctor, --role, run]
      interval: 60s
      timeout: 40s

secrets:
  app-key:
    file: ${PASSBLAME_APP_KEY_FILE:-/dev/null}

networks:
  builds:

volumes:
  redis:
  redis-socket:
    driver_opts: { type: tmpfs, device: tmpfs, o: "size=1m,mode=1777" }
  publisher:
  artifacts:

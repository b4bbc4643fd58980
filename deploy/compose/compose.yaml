# A plant on one machine, on the CPU. docs/kubernetes.md has the commands.
name: sightgate

x-locked: &locked
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  tmpfs: [/tmp]
  stop_grace_period: 45s

x-settings: &settings
  SIGHTGATE_KAFKA_SERVERS: kafka:9092
  SIGHTGATE_S3_ENDPOINT: http://minio:9000
  SIGHTGATE_S3_ACCESS_KEY: sightgate
  SIGHTGATE_S3_SECRET_KEY: &password ${SIGHTGATE_PASSWORD:?put SIGHTGATE_PASSWORD in .env, as 16 or more letters and digits}
  SIGHTGATE_DATABASE_URL: postgresql://sightgate:${SIGHTGATE_PASSWORD}@postgres:5432/sightgate

x-service: &service
  <<: *locked
  image: sightgate-runtime
  pull_policy: never
  environment: *settings
  depends_on:
    setup: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/health', timeout=4)"]
    start_period: 2m

x-scoring: &scoring
  <<: *service
  environment:
    <<: *settings
    SIGHTGATE_TRITON_SERVERS: triton:8001
  depends_on:
    triton: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data/log
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9092"]
      interval: 5s
      start_period: 2m
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment: {POSTGRES_USER: sightgate, POSTGRES_PASSWORD: *password}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sightgate]
      interval: 5s
      start_period: 1m
  minio:
    <<: *locked
    image: sightgate-minio
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: minio}
    environment: {MINIO_ROOT_USER: sightgate, MINIO_ROOT_PASSWORD: *password}
    volumes: [minio:/data]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9000/minio/health/cluster')"]
      interval: 5s
      start_period: 1m
  setup:
    <<: *locked
    image: sightgate-runtime
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: runtime}
    restart: "no"
    command: [setup]
    environment: *settings
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
      minio: {condition: service_healthy}
  triton:
    <<: *service
    image: sightgate-triton-cpu
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: triton-cpu}
    command:
      - --model-repository=s3://http://minio:9000/sightgate/triton/cpu
      - --model-control-mode=explicit
      - --disable-auto-complete-config
      - --allow-metrics=false
    environment:
      AWS_ACCESS_KEY_ID: sightgate
      AWS_SECRET_ACCESS_KEY: *password
      AWS_DEFAULT_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: "true"
      OPENBLAS_NUM_THREADS: 1
    shm_size: 1g
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/v2/health/live')"]
      interval: 5s
      start_period: 1m
  ingest:
    <<: *scoring
    command: [serve, ingest, --host=0.0.0.0, --state=/var/lib/sightgate, --recipe=/recipes]
    volumes: [spool:/var/lib/sightgate, ./recipes:/recipes:ro]
    ports: [127.0.0.1:8420:8420]
  bridge:
    <<: *service
    command: [serve, bridge, --recipe=/recipes]
    volumes: [./recipes:/recipes:ro]
  review:
    <<: *service
    command: [serve, review, --host=0.0.0.0]
    ports: [127.0.0.1:8421:8420]
  odd: {<<: *service, command: [serve, odd]}
  inference: {<<: *scoring, command: [serve, inference]}
  decision: {<<: *service, command: [serve, decision]}
  monitor: {<<: *service, command: [serve, monitor]}
  explanation: {<<: *service, command: [serve, explanation], image: sightgate-training}
  retraining:
    <<: *service
    image: sightgate-training
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: training}
    command: [serve, retraining]
    # Its cache is too large for memory.
    tmpfs: []
    volumes: [retraining:/tmp]

volumes: {kafka: {}, postgres: {}, minio: {}, spool: {}, retraining: {}}

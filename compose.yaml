# Kafka, S3, two workers, and a feeder that sends 5 minutes of drifting payments with late labels.
#   docker compose up --build
#   python examples/watch_drift.py localhost:9092 payments.drift
# Nothing here is secured or kept. `docker compose down --volumes` starts over.
name: tskstream

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: local-key
  AWS_SECRET_ACCESS_KEY: local-secret

x-tskstream: &tskstream
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  depends_on:
    kafka: {condition: service_healthy}
    s3: {condition: service_started}
  environment:
    <<: *s3-keys
    AWS_ENDPOINT: http://s3:8333
    AWS_REGION: us-east-1
    TSKSTREAM_NAME: payments
    TSKSTREAM_BOOTSTRAP_SERVERS: kafka:19092
    TSKSTREAM_CHECKPOINT_URL: s3://models
    TSKSTREAM_JOIN__MAX_AGE: 10m

x-worker: &worker
  <<: *tskstream
  build: {context: ., target: worker}
  # A worker exits until the feeder has made the topics and the store is up.
  restart: on-failure
  stop_grace_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 10s
      retries: 12

  # The keys make an administrator, whose first upload makes the bucket.
  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -master.telemetry=false, -master.volumeSizeLimitMB=256, -volume.max=200]
    environment: *s3-keys

  worker-0:
    <<: *worker
    hostname: worker-0
    ports: ["127.0.0.1:8000:8000"]

  worker-1:
    <<: *worker
    hostname: worker-1
    ports: ["127.0.0.1:8001:8000"]

  feeder:
    <<: *tskstream
    build: {context: ., target: feeder}
    entrypoint: [sh, -ec]
    command:
      - |
        python /opt/examples/make_table.py 60000 > /tmp/payments.csv
        tskstream feed /tmp/payments.csv --labels feedback --delay 200 --partitions 2 --rate 200

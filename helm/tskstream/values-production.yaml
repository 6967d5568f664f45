# An example: SCRAM over TLS, S3 by workload identity, late labels, scaling and monitoring.
image:
  repository: registry.example.com/tskstream

settings:
  name: fraud
  bootstrap_servers: kafka-0.example.com:9093,kafka-1.example.com:9093
  checkpoint_url: s3://example-models/tskstream
  positive_label: fraud
  join:
    max_age: 1h
    max_events: 1000000
  kafka:
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: fraud
    ssl.ca.location: /etc/tskstream/secrets/kafka-ca/ca.crt

secretSettings:
  kafka.sasl.password: {name: kafka-user, key: password}
secretFiles: [kafka-ca]
env:
  - {name: AWS_REGION, value: eu-west-1}
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/tskstream

# Room for three partitions' full join buffers on each worker.
resources:
  requests: {memory: 2Gi}
  limits: {memory: 2Gi}

keda:
  enabled: true
  minReplicas: 2
  maxReplicas: 6
serviceMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}
prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}
dashboard:
  enabled: true

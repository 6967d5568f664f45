image:
  # Required: where you pushed the result of `docker build .`.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The worker's settings, as in docs/settings.md. Keys may be nested or dotted.
# They go into a ConfigMap, and a change restarts the workers one by one.
settings:
  # Required.
  bootstrap_servers: ""
  # Required: s3://, gs:// or az://.
  checkpoint_url: ""
  # The consumer group, the topics' prefix and the folder in the store. Default: the release's name.
  name: ""
  http_port: 8000

# Settings whose values are in existing Secrets.
#   kafka.sasl.password: {name: kafka-user, key: password}
secretSettings: {}
# Existing Secrets to mount, each at /etc/tskstream/secrets/<name>/, for certificates and keys.
secretFiles: []
# For the store's variables, such as AWS_REGION, or `- secretRef: {name: s3-keys}`.
env: []
envFrom: []

# Workers beyond the number of partitions of `events` stand idle.
replicas: 2

# Enough for a shared model, or for about 1,000 keys. Joins add 300 MB for each million events
# that wait for a label. See docs/sizing.md. A CPU limit would only add latency.
resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 1Gi}

# The last checkpoint may take 20 s, and the commit that points to it 20 s more.
terminationGracePeriodSeconds: 60

probes:
  # Ten minutes, which also covers an image whose kernels were not compiled ahead.
  startup: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 300}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

serviceAccount:
  create: true
  # Default: the StatefulSet's name, or `default` if none is created.
  name: ""
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

# These meet the `restricted` pod security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# Default: prefer a different node for each worker.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
extraVolumes: []
extraVolumeMounts: []

# Scales on the lag of `events`, in place of `replicas`. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  # Unread messages for each worker.
  lagThreshold: 50000
  # KEDA logs in as the workers do. To use another login, name an existing TriggerAuthentication,
  # and give `tls` and `sasl` there or in `metadata`.
  authenticationRef: ""
  # More for KEDA's Kafka scaler, such as another `bootstrapServers`.
  metadata: {}

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# For `helm template` only: the arguments of a one-off command. See docs/operations.md.
job: []

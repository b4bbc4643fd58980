# The manual is docs/kubernetes.md. No value holds a secret: each {name, key} refers to a Secret that exists already.

images:
  # Where you pushed the targets of deploy/Dockerfile. It is put before every repository.
  registry: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []
  # An empty tag is the chart's appVersion. A digest (sha256:...) pins the image.
  runtime: {repository: sightgate-runtime, tag: "", digest: ""}
  training: {repository: sightgate-training, tag: "", digest: ""}
  triton: {repository: sightgate-triton, tag: "", digest: ""}
  triton-cpu: {repository: sightgate-triton-cpu, tag: "", digest: ""}

kafka:
  # Required: HOST:PORT of each bootstrap server. KEDA needs names that resolve in its own namespace too.
  servers: []
  # Put before every topic and group.
  prefix: ""
  # The most replicas that a service can use. It can be raised, but not lowered.
  partitions: 12
  # Copies of each new topic. 0 is three, or as many as there are brokers.
  replicationFactor: 0
  # With the system's authorities. A `ca` turns it on too.
  tls: false
  ca: {name: "", key: ca.crt}
  # With none, there is no login.
  username: ""
  password: {name: "", key: password}
  # Or SCRAM-SHA-256, or PLAIN.
  mechanism: SCRAM-SHA-512
  # Events that may wait for odd, inference and decision together, before ingest refuses frames.
  maxLag: 2000

s3:
  # Required: http://HOST:PORT or https://HOST[:PORT].
  endpoint: ""
  bucket: sightgate
  region: us-east-1
  # Required.
  accessKey: {name: "", key: accessKey}
  secretKey: {name: "", key: secretKey}
  # A private authority.
  ca: {name: "", key: ca.crt}

database:
  # Required: postgresql://USER:PASSWORD@HOST:PORT/NAME.
  url: {name: "", key: uri}
  # The port in that URL, for the NetworkPolicies.
  port: 5432
  # With one, the connection must have TLS, and the server's certificate and name are checked.
  ca: {name: "", key: ca.crt}

# A cell is some lines, with one ingest and, if a recipe has outputs, one bridge. A change restarts only that cell.
#   press:
#     recipes:                  # each as text, so that `--set-file cells.press.recipes.press-1=FILE` works too
#       press-1: |
#         line: press-1
#         model: id:HEX
#                               # a line with several products has a recipe for each
#     files: {}                 # what the recipes name beside them, by file name
#     ingest: {}                # any key of `pods`, over services.ingest
#     bridge: {}                # likewise
cells: {}

# For every pod. Each service, a cell's ingest and bridge, `triton` and `setup` can have these keys too.
# Their lists add to these, and their other values replace these.
pods:
  # A key of `images`.
  image: runtime
  # With autoscaling, the least. Ingest can have several only in a cell with no camera and no watched folder.
  replicas: 1
  # How many a node's drain may take at once. With 0 the drain waits for you.
  maxUnavailable: 1
  # Further options of the command, such as [--keep-passed, "30"] for the decision service.
  args: []
  # As in a container. A password must come from valueFrom.
  env: []
  volumes: []
  volumeMounts: []
  resources: {}
  # The limit of /tmp, which holds caches.
  scratch: 2Gi
  labels: {}
  annotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  # Some clusters give GPUs only to the class nvidia.
  runtimeClassName: ""
  # Replicas spread over these. DoNotSchedule insists.
  spread: {over: [topology.kubernetes.io/zone, kubernetes.io/hostname], whenUnsatisfiable: ScheduleAnyway}
  # Set these to null where the platform assigns them, as OpenShift does.
  user: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
  service: {type: ClusterIP, annotations: {}}
  # NetworkPolicy peers that may call ingest, review or a bridge, beside those in networkPolicy.clients.
  clients: []
  # NetworkPolicy egress rules beside DNS and the servers: to cameras, receivers, a collector or an identity provider.
  egress: []

# Requests are what one replica used for ten 256-pixel frames a second, with room, and memory limits are at least twice its
# peak with 5-megapixel frames. docs/operations.md has the figures. There are no CPU limits: throttling makes parts late.
services:
  ingest:
    resources: {requests: {cpu: 150m, memory: 256Mi}, limits: {memory: 1Gi}}
    # Each replica's volume for frames that wait out a server's failure. Kubernetes cannot change it later.
    spool: {gigabytes: 5, storageClass: ""}
  odd:
    replicas: 2
    maxReplicas: 6
    resources: {requests: {cpu: 100m, memory: 320Mi}, limits: {memory: 1Gi}}
  inference:
    replicas: 2
    maxReplicas: 6
    resources: {requests: {cpu: 150m, memory: 320Mi}, limits: {memory: 1Gi}}
  decision:
    replicas: 2
    maxReplicas: 6
    resources: {requests: {cpu: 200m, memory: 256Mi}, limits: {memory: 512Mi}}
  explanation:
    # Gradient methods need torch. Heat maps work on the runtime image too.
    image: training
    maxReplicas: 3
    resources: {requests: {cpu: 50m, memory: 320Mi}, limits: {memory: 2560Mi}}
  review:
    replicas: 2
    resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 1Gi}}
  monitor:
    maxReplicas: 3
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
  retraining:
    image: training
    scratch: 20Gi
    # For a job. Idle, it needs as little as the monitor.
    resources: {requests: {cpu: "1", memory: 2432Mi}, limits: {memory: 5Gi}}
  bridge:
    resources: {requests: {cpu: 150m, memory: 256Mi}, limits: {memory: 512Mi}}

triton:
  # With false, the inference service runs the models itself and ingest tests them. Add Triton's memory to both.
  enabled: true
  # With false, the CPU image runs the models, and no GPU is requested.
  gpu: true
  # Ingest and inference are told each replica's address, so a change restarts them.
  replicas: 2
  # In a roll, the time for a new replica to load every model before the next one goes.
  warmSeconds: 60
  # Measured with one model on the CPU. Each further model needs more memory, and so will a GPU's libraries.
  resources: {requests: {cpu: 250m, memory: 576Mi}, limits: {memory: 4Gi}}

# The hook that checks the recipes, creates the topics and the bucket, and migrates the ledger. `helm test` uses it too.
setup:
  retries: 2
  deadlineSeconds: 900
  # As much memory as an idle service.
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}

# An IPv6 cluster needs "::".
listenAddress: 0.0.0.0

serviceAccount:
  annotations: {}

autoscaling:
  # For each service that has maxReplicas: none, keda (on consumer lag) or hpa (on CPU).
  mode: none
  # Waiting events for each replica.
  lag: 50
  # Percent of the CPU request.
  cpu: 70

# The review station's pages. Name the controller in services.review: in `clients`, and in FORWARDED_ALLOW_IPS.
ingress:
  # With none, there is no Ingress.
  host: ""
  className: ""
  annotations: {}
  # The name of a TLS Secret. With none, the controller's own certificate is used.
  tlsSecret: ""

networkPolicy:
  enabled: true
  # Peers that may call ingest, review and the bridges. The default is this namespace.
  clients: [{podSelector: {}}]
  # Peers that may read the metrics, which have no login.
  scrapers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  # Peers that Kafka, S3 and PostgreSQL are among. With none, their ports are open towards any address.
  servers: []
  # Beside the ports above: where brokers advertise others, or a Service's port is not its pods'.
  serverPorts: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboards: false
  # For all three, such as the label by which your Prometheus selects them.
  labels: {}
  interval: 30s
  # Where docs/runbook.md can be read. Each alert links to its entry.
  runbook: docs/runbook.md
  # Waiting events of one handler.
  lagLimit: 500
  # Held parts of one line.
  backlogLimit: 100

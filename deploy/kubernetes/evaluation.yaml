# Kafka, PostgreSQL and MinIO in one pod, with no operator, no TLS and no second copy. It is for trying Sightgate.
# It needs the Secret `evaluation` and the image sightgate-minio; docs/kubernetes.md has the commands.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: servers
spec:
  serviceName: kafka
  selector:
    matchLabels: &labels {app.kubernetes.io/name: evaluation-servers}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # Kafka's image would take KAFKA_PORT for a setting.
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: kafka
          image: apache/kafka:4.4.0
          env:
            - {name: KAFKA_NODE_ID, value: "1"}
            - {name: KAFKA_PROCESS_ROLES, value: "broker,controller"}
            - {name: KAFKA_LISTENERS, value: "PLAINTEXT://:9092,CONTROLLER://localhost:9093"}
            - {name: KAFKA_ADVERTISED_LISTENERS, value: "PLAINTEXT://kafka:9092"}
            - {name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER}
            - {name: KAFKA_CONTROLLER_QUORUM_VOTERS, value: "1@localhost:9093"}
            - {name: KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR, value: "1"}
            - {name: KAFKA_AUTO_CREATE_TOPICS_ENABLE, value: "false"}
            - {name: KAFKA_LOG_DIRS, value: /var/lib/kafka/data/log}
            - {name: KAFKA_HEAP_OPTS, value: -Xmx512m}
          readinessProbe: {tcpSocket: {port: 9092}}
          resources: {requests: {cpu: 200m, memory: 768Mi}, limits: {memory: 1536Mi}}
          securityContext: &locked {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, subPath: kafka, mountPath: /var/lib/kafka/data}]
        - name: postgres
          image: postgres:18
          env:
            - {name: POSTGRES_USER, valueFrom: &user {secretKeyRef: {name: evaluation, key: user}}}
            - {name: POSTGRES_PASSWORD, valueFrom: &password {secretKeyRef: {name: evaluation, key: password}}}
          readinessProbe: {exec: {command: [pg_isready, -h, 127.0.0.1]}}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          securityContext: {runAsUser: 999, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, subPath: postgres, mountPath: /var/lib/postgresql}]
        - name: minio
          image: sightgate-minio:0.1.0
          env:
            - {name: MINIO_ROOT_USER, valueFrom: *user}
            - {name: MINIO_ROOT_PASSWORD, valueFrom: *password}
          readinessProbe: {httpGet: {path: /minio/health/cluster, port: 9000}}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          securityContext: *locked
          volumeMounts: [{name: data, subPath: minio, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: kafka}
spec: {selector: {app.kubernetes.io/name: evaluation-servers}, ports: [{port: 9092}]}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec: {selector: {app.kubernetes.io/name: evaluation-servers}, ports: [{port: 5432}]}
---
apiVersion: v1
kind: Service
metadata: {name: minio}
spec: {selector: {app.kubernetes.io/name: evaluation-servers}, ports: [{port: 9000}]}
---
# This Kafka has no login, so only Sightgate may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: servers}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: evaluation-servers}}
  ingress: [{from: [{podSelector: {matchLabels: {app.kubernetes.io/name: sightgate}}}]}]

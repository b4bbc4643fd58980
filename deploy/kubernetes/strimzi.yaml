# Three brokers with TLS and a login, for the Strimzi operator. Apply it in Sightgate's namespace.
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: nodes
  labels: {strimzi.io/cluster: events}
spec:
  replicas: 3
  roles: [controller, broker]
  storage: {type: persistent-claim, size: 50Gi}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: events
spec:
  kafka:
    listeners:
      - {name: tls, port: 9093, type: internal, tls: true, authentication: {type: scram-sha-512}}
    authorization: {type: simple}
    config:
      auto.create.topics.enable: false
      offsets.topic.replication.factor: 3
      min.insync.replicas: 2
  entityOperator:
    userOperator: {}
---
# The operator puts its password in the Secret sightgate-kafka.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: sightgate-kafka
  labels: {strimzi.io/cluster: events}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: sightgate., patternType: prefix}
        operations: [Create, Alter, Describe, Read, Write]
      - resource: {type: group, name: sightgate., patternType: prefix}
        operations: [Describe, Read]

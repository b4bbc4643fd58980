# For strimzi.yaml in the namespace sightgate.
kafka:
  servers: [events-kafka-bootstrap.sightgate.svc:9093]
  prefix: sightgate.
  ca: {name: events-cluster-ca-cert, key: ca.crt}
  username: sightgate-kafka
  password: {name: sightgate-kafka, key: password}

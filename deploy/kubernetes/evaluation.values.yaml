# For evaluation.yaml: one replica of everything on the CPU, and one line that has no model yet.
kafka:
  servers: [kafka:9092]
s3:
  endpoint: http://minio:9000
  accessKey: {name: evaluation, key: user}
  secretKey: {name: evaluation, key: password}
database:
  url: {name: evaluation, key: uri}
triton: {gpu: false, replicas: 1}
services:
  odd: {replicas: 1}
  inference: {replicas: 1}
  decision: {replicas: 1}
  review: {replicas: 1}
cells:
  main:
    recipes:
      main: |
        line: main

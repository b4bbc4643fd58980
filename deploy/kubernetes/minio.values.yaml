# For a MinIO, or another S3, that you run already. The key needs to list the bucket, and to read, write and delete in it.
#   kubectl -n sightgate create secret generic sightgate-s3 --from-file=accessKey --from-file=secretKey --from-file=ca.crt
s3:
  endpoint: https://minio.minio.svc:9000
  accessKey: {name: sightgate-s3, key: accessKey}
  secretKey: {name: sightgate-s3, key: secretKey}
  ca: {name: sightgate-s3, key: ca.crt}

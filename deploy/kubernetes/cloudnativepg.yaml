# Three instances, for the CloudNativePG operator. Apply it in Sightgate's namespace, and add your backups.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: ledger
spec:
  instances: 3
  storage: {size: 100Gi}
  bootstrap:
    initdb: {database: sightgate, owner: sightgate}
  postgresql:
    # Without it, a fail-over could lose a decision that the gate has acted on.
    synchronous: {method: any, number: 1, dataDurability: required}
    parameters: {max_connections: "300"}

# For cloudnativepg.yaml. The operator makes both Secrets.
database:
  url: {name: ledger-app, key: uri}
  ca: {name: ledger-ca, key: ca.crt}

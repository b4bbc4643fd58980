apiVersion: v2
name: sightgate
description: Visual inspection that passes or rejects a part alone only where it has measured that it may.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

{{- range $component, $own := include "sightgate.workloads" . | fromJson }}
{{- $it := list $ $component }}
{{- $isTriton := eq $own.program "triton" }}
{{- $live := ternary "/v2/health/live" "/live" $isTriton }}
{{- /* One that is called stays ready while a server is down: it spools, or says what is wrong. */}}
{{- $ready := ternary "/v2/health/ready" (ternary $live "/health" (eq $own.isCalled true)) $isTriton }}
---
apiVersion: apps/v1
kind: {{ if $own.isOwner }}StatefulSet{{ else }}Deployment{{ end }}
{{ include "sightgate.metadata" $it }}
spec:
  {{- if or (eq $.Values.autoscaling.mode "none") (not $own.maxReplicas) }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  {{- if $isTriton }}
  minReadySeconds: {{ int $own.warmSeconds }}
  {{- end }}
  {{- if $own.isOwner }}
  serviceName: {{ include "sightgate.name" $ }}-pods
  {{- /* In order, a pod that never got ready would block its own rollback. */}}
  podManagementPolicy: Parallel
  {{- else }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "sightgate.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "sightgate.podMetadata" (append $it $own) | nindent 6 }}
        {{- with $own.cell }}
        checksum/recipes: {{ include "sightgate.files" (get $.Values.cells .) | sha256sum }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "sightgate.name" $ }}
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        {{- range uniq $own.spread.over }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: {{ $own.spread.whenUnsatisfiable }}
          labelSelector: {matchLabels: {{ include "sightgate.selector" $it | fromYaml | toJson }}}
        {{- end }}
      {{- include "sightgate.pod" (append $it $own) | nindent 6 }}
          ports:
            {{- range $name, $port := $own.ports }}
            - {name: {{ $name }}, containerPort: {{ int $port }}}
            {{- end }}
          startupProbe: {httpGet: {path: {{ $live }}, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          readinessProbe: {httpGet: {path: {{ $ready }}, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
          livenessProbe: {httpGet: {path: {{ $live }}, port: http}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          {{- if or (eq $own.program "review") (and $own.isCalled (gt (int $own.replicas) 1)) }}
          {{- /* Requests keep coming until every proxy has heard that the pod is going. */}}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
  {{- with $own.spool }}
  volumeClaimTemplates:
    - metadata: {name: spool}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ int .gigabytes }}Gi}}
        {{- with .storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "sightgate.metadata" $it }}
spec:
  maxUnavailable: {{ int $own.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sightgate.selector" $it | nindent 6 }}
{{- if not $isTriton }}
---
apiVersion: v1
kind: Service
{{ include "sightgate.metadata" $it }}
  annotations: {{ toJson $own.service.annotations }}
spec:
  {{- omit $own.service "annotations" | toYaml | nindent 2 }}
  selector:
    {{- include "sightgate.selector" $it | nindent 4 }}
  ports:
    {{- range $name, $port := omit $own.ports "metrics" }}
    - {name: {{ $name }}, port: {{ int $port }}, targetPort: {{ $name }}}
    {{- end }}
{{- end }}
{{- end }}
---
# Gives each StatefulSet's pods their names, and Prometheus its targets.
apiVersion: v1
kind: Service
{{ include "sightgate.metadata" (list . "pods") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "sightgate.selector" (list . "") | nindent 4 }}
  ports: [{name: metrics, port: 9464, targetPort: metrics}]
---
apiVersion: v1
kind: ServiceAccount
{{ include "sightgate.metadata" (list . "") }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false

{{- $name := include "sightgate.name" . }}
{{- $kafka := .Values.kafka }}
{{- $mode := .Values.autoscaling.mode }}
{{- $hasSecrets := or $kafka.username $kafka.ca.name }}
{{- range $component, $own := include "sightgate.workloads" . | fromJson }}
{{- if and $own.maxReplicas (ne $mode "none") }}
{{- if not (and (le 1 (int $own.replicas)) (le (int $own.replicas) (int $own.maxReplicas)) (le (int $own.maxReplicas) (int $kafka.partitions))) }}
  {{- fail (printf "services.%s needs 1 <= replicas <= maxReplicas <= kafka.partitions." $component) }}
{{- end }}
---
{{- if eq $mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "sightgate.metadata" (list $ $component) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-{{ $component }}}
  minReplicas: {{ int $own.replicas }}
  maxReplicas: {{ int $own.maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ int $.Values.autoscaling.cpu }}}}
{{- else }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "sightgate.metadata" (list $ $component) }}
spec:
  scaleTargetRef: {name: {{ $name }}-{{ $component }}}
  minReplicaCount: {{ int $own.replicas }}
  maxReplicaCount: {{ int $own.maxReplicas }}
  triggers:
    {{- range ternary (list "observer" "monitor") (list $component) (eq $component "monitor") }}
    {{- /* With no topic, KEDA takes all that the group reads. */}}
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $kafka.servers | quote }}
        consumerGroup: {{ $kafka.prefix }}sightgate-{{ . }}
        lagThreshold: {{ int $.Values.autoscaling.lag | quote }}
        offsetResetPolicy: earliest
        {{- /* Kafka 4 no longer speaks KEDA's default, 1.0.0. */}}
        version: 2.8.0
        tls: {{ if or $kafka.tls $kafka.ca.name }}enable{{ else }}disable{{ end }}
        {{- if $kafka.username }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") $kafka.mechanism }}
        {{- end }}
      {{- if $hasSecrets }}
      authenticationRef: {name: {{ $name }}-kafka}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if and (eq $mode "keda") $hasSecrets }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "sightgate.metadata" (list . "kafka") }}
spec:
  {{- if $kafka.username }}
  env: [{parameter: username, name: SIGHTGATE_KAFKA_USERNAME}]
  {{- end }}
  secretTargetRef:
    {{- range $parameter, $secret := pick $kafka "password" "ca" }}
    {{- if $secret.name }}
    - {{ merge (dict "parameter" $parameter) $secret | toJson }}
    {{- end }}
    {{- end }}
{{- end }}

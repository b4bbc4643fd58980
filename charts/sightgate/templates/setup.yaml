{{- /* It runs before the release's own objects change, so it brings its own recipes and NetworkPolicy. */}}
{{- define "sightgate.hook" -}}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- $it := list . "setup" }}
{{- $command := list "sightgate" "setup" (printf "--partitions=%d" (int .Values.kafka.partitions)) }}
{{- with .Values.kafka.replicationFactor }}{{ $command = append $command (printf "--replicas=%d" (int .)) }}{{ end }}
{{- $data := dict }}
{{- $items := list }}
{{- range $name, $cell := .Values.cells }}
  {{- range $file, $text := include "sightgate.files" $cell | fromJson }}
    {{- $_ := set $data (print $name "." $file) $text }}
    {{- $items = append $items (dict "key" (print $name "." $file) "path" (print $name "/" $file)) }}
  {{- end }}
  {{- range $file, $_ := $cell.recipes }}
    {{- $command = append $command (printf "--recipe=/etc/sightgate/recipes/%s/%s.yaml" $name $file) }}
  {{- end }}
{{- end }}
{{- $volume := dict "name" "recipes" "configMap" (dict "name" (print (include "sightgate.name" .) "-setup") "items" $items) }}
{{- $mount := dict "name" "recipes" "mountPath" "/etc/sightgate/recipes" "readOnly" true }}
{{- $fixed := dict "program" "setup" "command" $command "volumes" (list $volume) "volumeMounts" (list $mount) }}
{{- $own := include "sightgate.merge" (list .Values.pods .Values.setup $fixed) | fromJson }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sightgate.metadata" $it }}
  {{- include "sightgate.hook" -1 | nindent 2 }}
data: {{ toJson $data }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "sightgate.metadata" $it }}
  {{- include "sightgate.hook" -1 | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sightgate.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "sightgate.egress" (list . $own) | nindent 4 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{ include "sightgate.metadata" $it }}
  {{- include "sightgate.hook" 0 | nindent 2 }}
spec:
  backoffLimit: {{ int $own.retries }}
  activeDeadlineSeconds: {{ int $own.deadlineSeconds }}
  template:
    metadata:
      {{- include "sightgate.podMetadata" (append $it $own) | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "sightgate.pod" (append $it $own) | nindent 6 }}

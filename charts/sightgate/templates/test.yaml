{{- $it := list . "test" }}
{{- $command := list "sightgate" "ping" }}
{{- range $component, $own := omit (include "sightgate.workloads" . | fromJson) "triton" }}
  {{- if $own.replicas }}
    {{- $command = append $command (printf "http://%s-%s.%s.svc:8420" (include "sightgate.name" $) $component $.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- $fixed := dict "program" "test" "command" $command }}
{{- $own := include "sightgate.merge" (list .Values.pods (omit .Values.setup "args") $fixed) | fromJson }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "sightgate.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  {{- include "sightgate.podMetadata" (append $it $own) | nindent 2 }}
    helm.sh/hook: test
spec:
  restartPolicy: Never
  {{- include "sightgate.pod" (append $it $own) | nindent 2 }}

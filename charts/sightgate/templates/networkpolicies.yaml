{{- if .Values.networkPolicy.enabled }}
{{- $workloads := include "sightgate.workloads" . | fromJson }}
{{- $test := include "sightgate.merge" (list .Values.pods .Values.setup (dict "program" "test")) | fromJson }}
{{- range $component, $own := set $workloads "test" $test }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "sightgate.metadata" (list $ $component) }}
spec:
  podSelector:
    matchLabels:
      {{- include "sightgate.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "sightgate.egress" (list $ $own) | nindent 4 }}
  {{- if eq $component "test" }}
    - ports: [{port: 8420}]
      to: [{{ include "sightgate.peer" (list $ "") }}]
  {{- else }}
  {{- /* A rule with no peer would admit everyone, so it is left out. */}}
  ingress:
    {{- if eq $component "triton" }}
    - ports: [{port: 8001}]
      from:
        {{- range $caller, $its := $workloads }}
        {{- if include "sightgate.callsTriton" (list $ $its.program) }}
        - {{ include "sightgate.peer" (list $ $caller) }}
        {{- end }}
        {{- end }}
    {{- else }}
    - ports: [{port: 8420}]
      from: [{{ include "sightgate.peer" (list $ "test") }}]
    {{- end }}
    {{- with $.Values.networkPolicy.scrapers }}
    - ports: [{port: {{ int $own.ports.metrics }}}]
      from: {{ toJson . }}
    {{- end }}
    {{- with and $own.isCalled (concat $.Values.networkPolicy.clients $own.clients) }}
    - ports:
        {{- range omit $own.ports "metrics" }}
        - port: {{ int . }}
        {{- end }}
      from: {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

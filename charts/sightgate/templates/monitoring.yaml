{{- $monitoring := .Values.monitoring }}
{{- $name := include "sightgate.name" . }}
{{- /* Prometheus names the job after the Service. */}}
{{- $scope := printf "namespace=\"%s\", job=\"%s-pods\"" .Release.Namespace $name }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sightgate.metadata" (list . "") }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "sightgate.selector" (list . "pods") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitoring.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: component}
{{- end }}

{{- if $monitoring.rules }}
{{- $missing := list }}
{{- range $component, $own := include "sightgate.workloads" . | fromJson }}
  {{- if $own.replicas }}{{ $missing = append $missing (printf "absent(up{$SCOPE, component=%q})" $component) }}{{ end }}
{{- end }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace "$MISSING" (join " or " $missing) | replace "$SCOPE" $scope
    | replace "$LAG" (int $monitoring.lagLimit | toString) | replace "$BACKLOG" (int $monitoring.backlogLimit | toString) | fromYamlArray }}
{{- range $rules }}
  {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $monitoring.runbook (lower .alert)) }}
  {{- $_ := mergeOverwrite .labels (dict "namespace" $.Release.Namespace "release" $.Release.Name) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "sightgate.metadata" (list . "") }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if $monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sightgate.metadata" (list . "dashboards") }}
    {{- merge (dict) $monitoring.labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  {{- $source := dict "type" "prometheus" "uid" "${source}" }}
  {{- range $path, $content := .Files.Glob "files/dashboards/*.yaml" }}
  {{- $board := toString $content | replace "$SCOPE" $scope | fromYaml }}
  {{- $panels := list }}
  {{- range $number, $panel := $board.panels }}
    {{- $targets := list }}
    {{- range $legend, $query := $panel.queries }}
      {{- $targets = append $targets (dict "refId" (print "Q" (len $targets)) "expr" $query "legendFormat" $legend) }}
    {{- end }}
    {{- $panels = append $panels (dict "id" (add1 $number) "type" "timeseries" "title" $panel.title "datasource" $source "targets" $targets
        "gridPos" (dict "x" (mul 8 (mod $number 3)) "y" (mul 8 (div $number 3)) "w" 8 "h" 8)
        "fieldConfig" (dict "defaults" (dict "unit" ($panel.unit | default "short") "min" 0) "overrides" list)) }}
  {{- end }}
  {{- $variables := list (dict "name" "source" "label" "Data source" "type" "datasource" "query" "prometheus") }}
  {{- range $variable, $query := $board.variables }}
    {{- $variables = append $variables (dict "name" $variable "type" "query" "datasource" $source "query" $query "refresh" 2
        "multi" true "includeAll" true "allValue" ".*" "current" (dict "text" "All" "value" "$__all")) }}
  {{- end }}
  {{- $id := printf "%s-%s-%s" $.Release.Namespace $name (base $path | trimSuffix ".yaml") }}
  {{ $id }}.json: {{ dict "uid" (sha256sum $id | trunc 20) "title" (printf "%s (%s/%s)" $board.title $.Release.Namespace $.Release.Name)
      "schemaVersion" 39 "tags" (list "sightgate") "refresh" "1m" "time" (dict "from" "now-6h" "to" "now")
      "templating" (dict "list" $variables) "panels" $panels | toJson | quote }}
  {{- end }}
{{- end }}

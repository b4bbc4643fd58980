{{/*
Every long-running workload as JSON, by component. The other templates range over it. Beside the keys of `pods`:
  program   the service that it runs, or triton
  command   before `args`
  ports     by name
  cell      whose recipes it mounts
  isCalled  clients outside the chart call it
  isOwner   a StatefulSet, which never runs two pods of one name, even while a node is out of reach
*/}}
{{- define "sightgate.workloads" -}}
{{- $all := dict -}}
{{- $host := .Values.listenAddress -}}
{{- range $program, $own := omit .Values.services "ingest" "bridge" -}}
  {{- $_ := set $all $program (include "sightgate.service" (list $ $program $own dict) | fromJson) -}}
{{- end -}}

{{- range $name, $cell := .Values.cells -}}
  {{- $ingest := include "sightgate.service" (list $ "ingest" $.Values.services.ingest $cell.ingest) | fromJson -}}
  {{- $bridge := include "sightgate.service" (list $ "bridge" $.Values.services.bridge $cell.bridge) | fromJson -}}
  {{- $_ := set $all (print "ingest-" $name) $ingest -}}
  {{- $recipes := list -}}
  {{- range $file, $text := $cell.recipes -}}
    {{- $recipe := fromYaml $text -}}
    {{- $recipes = append $recipes (printf "--recipe=/etc/sightgate/recipes/%s/%s.yaml" $name $file) -}}
    {{- if and (or $recipe.cameras $recipe.watch) (gt (int $ingest.replicas) 1) -}}
      {{- fail (printf "The cell %s has cameras or a watched folder, so its ingest can have only one replica." $name) -}}
    {{- end -}}
    {{- with $recipe.outputs -}}
      {{- $_ := set $all (print "bridge-" $name) $bridge -}}
      {{- if gt (int $bridge.replicas) 1 -}}
        {{- fail (printf "The bridge of the cell %s can have only one replica, or it would send everything twice." $name) -}}
      {{- end -}}
      {{- if hasKey . "opcua" -}}
        {{- $url := (.opcua).url | default "" -}}
        {{- if not (regexMatch "^opc.tcp://(0\\.0\\.0\\.0|\\[::\\])" $url) -}}
          {{- fail (printf "In the recipe %s, give opcua the url opc.tcp://0.0.0.0:4840, or no PLC can reach the pod." $file) -}}
        {{- end -}}
        {{- $port := regexFind ":[0-9]+" $url | trimPrefix ":" | default "4840" -}}
        {{- $_ := set $bridge.ports (print "opcua-" $port) (int $port) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- range list $ingest $bridge -}}
    {{- $_ := mergeOverwrite . (dict "cell" $name "isOwner" true "command" (concat .command $recipes)) -}}
  {{- end -}}
  {{- $spool := printf "--spool-mb=%d" (mul $ingest.spool.gigabytes 900) -}}
  {{- $_ := set $ingest "command" (append $ingest.command $spool) -}}
{{- end -}}

{{- if .Values.triton.enabled -}}
  {{- $gpu := .Values.triton.gpu -}}
  {{- $triton := dict "program" "triton" "isOwner" true "image" (ternary "triton" "triton-cpu" $gpu) -}}
  {{- $_ := set $triton "ports" (dict "http" 8000 "grpc" 8001 "metrics" 8002) -}}
  {{- $address := ternary (printf "[%s]" $host) $host (contains ":" $host) -}}
  {{- /* Strict readiness would take a replica away whenever one model is unloaded. */ -}}
  {{- $_ := set $triton "command" (list "/opt/tritonserver/bin/tritonserver" "--backend-directory=/opt/tritonserver/backends"
      (printf "--model-repository=s3://%s/%s/triton/%s" (include "sightgate.s3" .) .Values.s3.bucket (ternary "gpu" "cpu" $gpu))
      "--model-control-mode=explicit" "--disable-auto-complete-config" "--strict-readiness=false" "--exit-timeout-secs=20"
      (print "--allow-gpu-metrics=" $gpu) (print "--http-address=" $address) (print "--grpc-address=" $address)
      (print "--metrics-address=" $address)) -}}
  {{- if $gpu -}}
    {{- $_ := set $triton "resources" (dict "limits" (dict "nvidia.com/gpu" 1)) -}}
    {{- $_ := set $triton "tolerations" (list (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule")) -}}
  {{- end -}}
  {{- $_ := set $all "triton" (include "sightgate.merge" (list .Values.pods $triton .Values.triton) | fromJson) -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* Takes (list $ PROGRAM VALUES MORE_VALUES). */}}
{{- define "sightgate.service" -}}
{{- $ := first . -}}
{{- $program := index . 1 -}}
{{- $command := list "sightgate" "serve" $program (print "--host=" $.Values.listenAddress) "--port=8420" "--metrics-port=9464"
    (ternary "--state=/var/lib/sightgate" "--state=/tmp/state" (eq $program "ingest")) -}}
{{- $fixed := dict "program" $program "command" $command "ports" (dict "http" 8420 "metrics" 9464)
    "isCalled" (has $program (list "ingest" "review" "bridge")) -}}
{{- include "sightgate.merge" (list $.Values.pods (index . 2) (last .) $fixed) -}}
{{- end -}}

{{/* Takes a list of settings. Lists add up, maps merge, and a later value replaces an earlier one. */}}
{{- define "sightgate.merge" -}}
{{- $merged := dict -}}
{{- range compact . -}}
  {{- range $key, $value := deepCopy . -}}
    {{- if kindIs "slice" $value -}}
      {{- $value = concat (get $merged $key | default list) $value | default list -}}
    {{- else if kindIs "map" $value -}}
      {{- $value = mergeOverwrite (get $merged $key | default dict) $value -}}
    {{- end -}}
    {{- $_ := set $merged $key $value -}}
  {{- end -}}
{{- end -}}
{{- toJson $merged -}}
{{- end -}}

{{/* Takes a cell. Its files as JSON, by name. */}}
{{- define "sightgate.files" -}}
{{- $files := deepCopy (.files | default dict) -}}
{{- range $name, $text := .recipes }}{{ $_ := set $files (print $name ".yaml") $text }}{{ end -}}
{{- toJson $files -}}
{{- end -}}

{{- /* Who owns each line and camera in the cluster now. Two cells roll at once, so a direct move would give it two owners. */}}
{{- $before := dict }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}
  {{- $owns := dig "annotations" "sightgate/owns" "" .metadata }}
  {{- if and $owns (eq (dig "labels" "app.kubernetes.io/instance" "" .metadata) $.Release.Name) }}
    {{- $cell := get .metadata.labels "app.kubernetes.io/component" | trimPrefix "recipes-" }}
    {{- range fromJsonArray $owns }}{{ $_ := set $before . $cell }}{{ end }}
  {{- end }}
{{- end }}

{{- $owners := dict }}
{{- range $name, $cell := .Values.cells }}
  {{- range $file, $text := $cell.files }}
    {{- if contains "PRIVATE KEY-----" $text }}
      {{- fail (printf "cells.%s.files.%s holds a private key. Mount it from a Secret, with volumes and volumeMounts." $name $file) }}
    {{- end }}
  {{- end }}
  {{- $owns := list }}
  {{- range $file, $text := $cell.recipes }}
    {{- $recipe := fromYaml $text }}
    {{- if not (hasKey $recipe "line") }}
      {{- fail (printf "cells.%s.recipes.%s is not a recipe: %s" $name $file ($recipe.Error | default "it names no line.")) }}
    {{- end }}
    {{- /* The hook would refuse it too, but only once it stood in a ConfigMap and in Helm's history. */}}
    {{- if regexMatch `(?i)"(password|secret|authorization)":("|[0-9])|://[^/"]*@|(pass(wo?r?d)?|pwd)=` (toJson $recipe) }}
      {{- fail (printf "cells.%s.recipes.%s holds a secret. Write {env: NAME}, and take that from a Secret." $name $file) }}
    {{- else if hasKey ($cell.files | default dict) (print $file ".yaml") }}
      {{- fail (printf "cells.%s.files has %s.yaml, which is the name of a recipe. Rename one." $name $file) }}
    {{- end }}
    {{- $owns = append $owns (print "line " $recipe.line) }}
    {{- range $recipe.cameras }}
      {{- with or .rtsp .genicam }}{{ $owns = append $owns (print "camera " .) }}{{ end }}
    {{- end }}
  {{- end }}
  {{- range uniq $owns }}
    {{- if hasKey $owners . }}
      {{- fail (printf "The %s is in the cells %s and %s. It can have only one owner." . (get $owners .) $name) }}
    {{- else if ne (get $before . | default $name) $name }}
      {{- fail (printf "The %s still runs in the cell %s. Remove it in one upgrade, and add it to %s in the next." . (get $before .) $name) }}
    {{- end }}
    {{- $_ := set $owners . $name }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sightgate.metadata" (list $ (print "recipes-" $name)) }}
  annotations:
    sightgate/owns: {{ uniq $owns | toJson | quote }}
data: {{ include "sightgate.files" $cell }}
{{- end }}

{{/* At most 24 characters, so that a cell's StatefulSet has room for its suffixes. */}}
{{- define "sightgate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-sightgate" .Release.Name) (contains "sightgate" .Release.Name) -}}
{{- ternary $name (printf "%s-%s" (trunc 17 $name) (sha256sum $name | trunc 6)) (le (len $name) 24) -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). With no component, it selects the whole release. */}}
{{- define "sightgate.selector" -}}
app.kubernetes.io/name: sightgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{/* Takes (list $ COMPONENT), and ends within `labels`. */}}
{{- define "sightgate.metadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ list (include "sightgate.name" $) (last .) | compact | join "-" }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "sightgate.selector" . | nindent 4 }}
    app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
    helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes (list $ KEY_OF_IMAGES). */}}
{{- define "sightgate.image" -}}
{{- $ := first . -}}
{{- $image := get $.Values.images (last .) -}}
{{ list $.Values.images.registry $image.repository | compact | join "/" }}:{{ $image.tag | default $.Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{/* With its port, which Triton needs. */}}
{{- define "sightgate.s3" -}}
{{- $url := trimSuffix "/" .Values.s3.endpoint -}}
{{ $url }}{{ if not (regexMatch ":[0-9]+$" $url) }}:{{ ternary 443 80 (hasPrefix "https" $url) }}{{ end -}}
{{- end -}}

{{/* Takes (list $ COMPONENT WORKLOAD). A pod's spec, which ends within its one container. */}}
{{- define "sightgate.pod" -}}
{{- $ := first . -}}
{{- $own := last . -}}
{{- $isTriton := eq $own.program "triton" -}}
{{- $authorities := dict -}}
{{- range ternary (list "s3") (list "kafka" "s3" "database") $isTriton -}}
  {{- if (get $.Values .).ca.name }}{{ $_ := set $authorities . (get $.Values .).ca }}{{ end -}}
{{- end -}}
automountServiceAccountToken: false
{{- /* A Service whose name starts with sightgate would add SIGHTGATE_* variables. */}}
enableServiceLinks: false
{{- range $key, $value := pick $own "nodeSelector" "affinity" "tolerations" "priorityClassName" "runtimeClassName" }}
{{- with $value }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with $.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  fsGroupChangePolicy: OnRootMismatch
  {{- range $key, $id := $own.user }}
  {{ $key }}: {{ toJson $id }}
  {{- end }}
volumes:
  - {name: scratch, emptyDir: {sizeLimit: {{ $own.scratch }}}}
  {{- if $isTriton }}
  - {name: shared-memory, emptyDir: {medium: Memory}}
  {{- end }}
  {{- with $own.cell }}
  - {name: recipes, configMap: {name: {{ include "sightgate.name" $ }}-recipes-{{ . }}}}
  {{- end }}
  {{- range $server, $ca := $authorities }}
  - {name: {{ $server }}-ca, secret: {secretName: {{ $ca.name | quote }}, items: [{key: {{ $ca.key | quote }}, path: ca.pem}]}}
  {{- end }}
  {{- range $own.volumes }}
  - {{ toJson . }}
  {{- end }}
containers:
  - name: {{ $own.program }}
    image: {{ include "sightgate.image" (list $ $own.image) | quote }}
    imagePullPolicy: {{ $.Values.images.pullPolicy }}
    command: [{{ first $own.command }}]
    args:
      {{- concat (rest $own.command) $own.args | toYaml | nindent 6 }}
    env:
      {{- $given := dict }}
      {{- range $own.env }}{{ $_ := set $given .name . }}{{ end }}
      {{- range $name, $value := include (ternary "sightgate.tritonEnv" "sightgate.env" $isTriton) . | fromYaml }}
      {{- if and $value (not (hasKey $given $name)) }}
      {{- if kindIs "map" $value }}
      - {name: {{ $name }}, valueFrom: {secretKeyRef: {{ toJson $value }}}}
      {{- else }}
      - {name: {{ $name }}, value: {{ quote $value }}}
      {{- end }}
      {{- end }}
      {{- end }}
      {{- range $given }}
      - {{ toJson . }}
      {{- end }}
    resources: {{ toJson $own.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - {name: scratch, mountPath: /tmp}
      {{- if $own.spool }}
      - {name: spool, mountPath: /var/lib/sightgate}
      {{- end }}
      {{- with $own.cell }}
      - {name: recipes, mountPath: /etc/sightgate/recipes/{{ . }}, readOnly: true}
      {{- end }}
      {{- if $isTriton }}
      - {name: shared-memory, mountPath: /dev/shm}
      {{- end }}
      {{- range $server, $_ := $authorities }}
      {{- if $isTriton }}
      {{- /* Its S3 client has no setting for an authority. */}}
      - {name: s3-ca, mountPath: /etc/ssl/certs/ca-certificates.crt, subPath: ca.pem, readOnly: true}
      {{- else }}
      - {name: {{ $server }}-ca, mountPath: /etc/sightgate/{{ $server }}, readOnly: true}
      {{- end }}
      {{- end }}
      {{- range $own.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
{{- end -}}

{{/* Takes the same list. By name: a text, or a Secret's {name, key}. */}}
{{- define "sightgate.env" -}}
{{- $ := first . -}}
{{- $program := (last .).program -}}
HOME: /tmp
TMPDIR: /tmp
{{- if ne $program "retraining" }}
{{- /* The libraries would start a thread for each of the node's cores. */}}
OMP_NUM_THREADS: "1"
OPENBLAS_NUM_THREADS: "1"
{{- end }}
{{- with $.Values.kafka }}
SIGHTGATE_KAFKA_SERVERS: {{ join "," .servers | quote }}
SIGHTGATE_KAFKA_PREFIX: {{ .prefix | quote }}
SIGHTGATE_KAFKA_MAX_LAG: {{ int .maxLag | quote }}
SIGHTGATE_KAFKA_TLS: {{ .tls }}
{{- if .ca.name }}
SIGHTGATE_KAFKA_CA_FILE: /etc/sightgate/kafka/ca.pem
{{- end }}
{{- if .username }}
SIGHTGATE_KAFKA_USERNAME: {{ .username | quote }}
SIGHTGATE_KAFKA_PASSWORD: {{ toJson .password }}
SIGHTGATE_KAFKA_SASL_MECHANISM: {{ .mechanism }}
{{- end }}
{{- end }}
{{- with $.Values.s3 }}
SIGHTGATE_S3_ENDPOINT: {{ .endpoint | quote }}
SIGHTGATE_S3_BUCKET: {{ .bucket | quote }}
SIGHTGATE_S3_REGION: {{ .region | quote }}
SIGHTGATE_S3_ACCESS_KEY: {{ toJson .accessKey }}
SIGHTGATE_S3_SECRET_KEY: {{ toJson .secretKey }}
{{- if .ca.name }}
SIGHTGATE_S3_CA_FILE: /etc/sightgate/s3/ca.pem
{{- end }}
{{- end }}
SIGHTGATE_DATABASE_URL: {{ toJson $.Values.database.url }}
{{- if $.Values.database.ca.name }}
PGSSLMODE: verify-full
PGSSLROOTCERT: /etc/sightgate/database/ca.pem
{{- end }}
{{- if include "sightgate.callsTriton" (list $ $program) }}
{{- $name := include "sightgate.name" $ }}
{{- $replicas := list }}
{{- range until (int $.Values.triton.replicas) }}
  {{- $replicas = append $replicas (printf "%s-triton-%d.%s-pods.%s.svc:8001" $name . $name $.Release.Namespace) }}
{{- end }}
SIGHTGATE_TRITON_SERVERS: {{ join "," $replicas }}
{{- end }}
{{- end -}}

{{- define "sightgate.tritonEnv" -}}
{{- $s3 := (first .).Values.s3 -}}
HOME: /tmp
TRITON_AWS_MOUNT_DIRECTORY: /tmp
OPENBLAS_NUM_THREADS: "1"
AWS_ACCESS_KEY_ID: {{ toJson $s3.accessKey }}
AWS_SECRET_ACCESS_KEY: {{ toJson $s3.secretKey }}
AWS_DEFAULT_REGION: {{ $s3.region | quote }}
AWS_EC2_METADATA_DISABLED: "true"
{{- end -}}

{{/* Takes (list $ PROGRAM). Empty for no. */}}
{{- define "sightgate.callsTriton" -}}
{{- if and (first .).Values.triton.enabled (has (last .) (list "ingest" "inference" "test")) }}yes{{ end -}}
{{- end -}}

{{/* Takes (list $ COMPONENT WORKLOAD). A pod's labels and annotations, which end within the annotations. */}}
{{- define "sightgate.podMetadata" -}}
{{- $own := last . -}}
labels:
  {{- merge (include "sightgate.selector" (initial .) | fromYaml) $own.labels | toYaml | nindent 2 }}
annotations:
  {{- merge (dict "kubectl.kubernetes.io/default-container" $own.program) $own.annotations | toYaml | nindent 2 }}
{{- end -}}

{{/* Takes (list $ WORKLOAD). The egress rules to DNS and the servers, and the workload's own. */}}
{{- define "sightgate.egress" -}}
{{- $ := first . -}}
{{- $own := last . -}}
{{- $addresses := list (include "sightgate.s3" $) -}}
{{- $ports := $.Values.networkPolicy.serverPorts -}}
{{- if ne $own.program "triton" -}}
  {{- $addresses = concat $addresses $.Values.kafka.servers -}}
  {{- $ports = append $ports $.Values.database.port -}}
{{- end -}}
{{- range $addresses }}{{ $ports = append $ports (splitList ":" . | last | float64) }}{{ end -}}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
- ports:
    {{- range uniq $ports }}
    - port: {{ int . }}
    {{- end }}
  {{- with $.Values.networkPolicy.servers }}
  to: {{ toJson . }}
  {{- end }}
{{- if include "sightgate.callsTriton" (list $ $own.program) }}
- ports: [{port: 8001}]
  to: [{{ include "sightgate.peer" (list $ "triton") }}]
{{- end }}
{{- range $own.egress }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "sightgate.peer" -}}
{podSelector: {matchLabels: {{ include "sightgate.selector" . | fromYaml | toJson }}}}
{{- end -}}

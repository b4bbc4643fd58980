# templates/monitoring.yaml fills in the words that start with a dollar sign and a capital.
# Every review replica exports the whole plant's gauges, which is why they are taken by max.
- alert: SightgateDecisionsStalled
  expr: >-
    (max by (handler) (sightgate_handler_lag{$SCOPE, handler=~"odd|inference|decision"}) > 0
      and max by (handler) (changes(sightgate_handler_offset{$SCOPE}[2m])) == 0)
    or (sum by (line) (rate(sightgate_frames_accepted_total{$SCOPE}[2m])) > 0
      unless sum by (line) (rate(sightgate_decisions_total{$SCOPE}[3m])) > 0)
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: "Parts are not being decided: {{ or $labels.handler $labels.line }} makes no progress."
- alert: SightgateLagHigh
  # A cell that was removed leaves its groups behind, and their lag only grows.
  expr: max by (handler) (sightgate_handler_lag{$SCOPE, handler!~"(bridge|cameras)-.*"}) > $LAG
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "{{ $value }} events wait for {{ $labels.handler }}."
- alert: SightgateDeadLetters
  expr: max(sightgate_dead_letters_waiting{$SCOPE}) > 0
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: "{{ $value }} events could not be handled, and their parts are held."
- alert: SightgateReviewBacklog
  expr: sum by (line) (max by (line, pile) (sightgate_review_waiting{$SCOPE, pile=~"hold|engineer|cause"})) > $BACKLOG
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: "{{ $value }} held parts of {{ $labels.line }} wait for a person."
- alert: SightgateDrift
  expr: max by (line, kind) (sightgate_alerts_open{$SCOPE, kind=~".*_shift|.*_rate|oscillation|forecast"}) > 0
  labels: {severity: warning}
  annotations:
    summary: "The monitor reports {{ $labels.kind }} on {{ $labels.line }}."
- alert: SightgateEscapeFound
  expr: max by (line, kind) (sightgate_alerts_open{$SCOPE, kind=~"escape|recall"}) > 0
  labels: {severity: critical}
  annotations:
    summary: "A part of {{ $labels.line }} was passed and should not have been ({{ $labels.kind }})."
- alert: SightgateEquipmentFault
  expr: max by (line, kind) (sightgate_alerts_open{$SCOPE, kind=~"camera_down|frozen|silent|spool_full|output_down"}) > 0
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.line }} reports {{ $labels.kind }}."
- alert: SightgateNoProduct
  expr: max by (line) (sightgate_line_changing{$SCOPE}) > 0
  for: 3m
  labels: {severity: critical}
  annotations:
    summary: "Every part on {{ $labels.line }} is held, because it has no product in force."
- alert: SightgateMonitorSilent
  expr: min(sightgate_monitor_silence_seconds{$SCOPE}) > 60
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No monitor is running, so drift and frozen cameras go unnoticed.
- alert: SightgateSpooling
  expr: sum by (component) (sightgate_spool_size_bytes{$SCOPE}) > 0
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: "Frames wait on the disk of {{ $labels.component }}, and their parts are not decided."
- alert: SightgateServiceDown
  expr: max by (component) (max by (component) (up{$SCOPE}) == 0 or $MISSING)
  for: 3m
  labels: {severity: critical}
  annotations:
    summary: "No replica of {{ $labels.component }} answers."
- alert: SightgateFiguresMissing
  expr: >-
    max by (server) (
      label_replace(absent(sightgate_monitor_silence_seconds{$SCOPE}), "server", "PostgreSQL", "", "")
      or label_replace(absent(sightgate_dead_letters_waiting{$SCOPE}), "server", "Kafka", "", ""))
  for: 3m
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.server }} or the review service is down, so other alerts cannot fire."

# templates/monitoring.yaml turns this into Grafana's JSON. Each query is under its legend.
title: Sightgate lines
variables:
  line: label_values(sightgate_line_stopped{$SCOPE}, line)
panels:
  - title: Decisions a minute
    queries:
      "{{outcome}}": 60 * sum by (outcome) (rate(sightgate_decisions_total{$SCOPE, line=~"$line"}[$__rate_interval]))
  - title: Share of decisions that hold or reject
    unit: percentunit
    queries:
      "{{line}} {{outcome}}": >-
        sum by (line, outcome) (rate(sightgate_decisions_total{$SCOPE, line=~"$line", outcome!="pass"}[30m]))
        / on (line) group_left sum by (line) (rate(sightgate_decisions_total{$SCOPE, line=~"$line"}[30m]))
  - title: Capture to decision, 99th percentile
    unit: s
    queries:
      "{{line}}": >-
        histogram_quantile(0.99, sum by (line, le) (
        rate(sightgate_decision_latency_seconds_bucket{$SCOPE, line=~"$line"}[$__rate_interval])))
  - title: Frames a minute
    queries:
      "{{line}}": 60 * sum by (line) (rate(sightgate_frames_accepted_total{$SCOPE, line=~"$line"}[$__rate_interval]))
  - title: Frames dropped since ingest started
    queries:
      "{{line}} {{view}}": sum by (line, view) (sightgate_frames_dropped_total{$SCOPE, line=~"$line"})
  - title: Holding every part
    queries:
      "{{line}} stopped": max by (line) (sightgate_line_stopped{$SCOPE, line=~"$line"})
      "{{line}} changing over": max by (line) (sightgate_line_changing{$SCOPE, line=~"$line"})
  - title: Parts that wait for a person
    queries:
      "{{line}} {{pile}}": max by (line, pile) (sightgate_review_waiting{$SCOPE, line=~"$line"})
  - title: Open alerts
    queries:
      "{{line}} {{kind}}": max by (line, kind) (sightgate_alerts_open{$SCOPE, line=~"$line"})
  - title: Decisions that wait for an output
    queries:
      "{{line}} {{output}}": max by (line, output) (sightgate_output_backlog{$SCOPE, line=~"$line"})

# templates/monitoring.yaml turns this into Grafana's JSON. Each query is under its legend.
title: Sightgate services
panels:
  - title: Replicas that answer
    queries:
      "{{component}}": sum by (component) (up{$SCOPE})
  - title: Events that wait in Kafka
    queries:
      "{{handler}}": max by (handler) (sightgate_handler_lag{$SCOPE})
      dead letters: max(sightgate_dead_letters_waiting{$SCOPE})
  - title: Time in each stage, 99th percentile
    unit: s
    queries:
      "{{stage}}": >-
        histogram_quantile(0.99, sum by (stage, le) (
        rate(sightgate_stage_duration_seconds_bucket{$SCOPE}[$__rate_interval])))
  - title: Events that wait in an outbox
    queries:
      "{{owner}}": sum by (owner) (sightgate_outbox_depth{$SCOPE})
  - title: Spool
    unit: bytes
    queries:
      "{{component}}": sum by (component) (sightgate_spool_size_bytes{$SCOPE})
  - title: Since the monitor's last heartbeat
    unit: s
    queries:
      monitor: min(sightgate_monitor_silence_seconds{$SCOPE})
  - title: Cores in use
    queries:
      "{{component}}": sum by (component) (rate(process_cpu_seconds_total{$SCOPE}[$__rate_interval]))
  - title: Memory of the largest replica
    unit: bytes
    queries:
      "{{component}}": max by (component) (process_resident_memory_bytes{$SCOPE})
  - title: Triton's time in the queue for a request
    unit: µs
    queries:
      "{{model}}": >-
        sum by (model) (rate(nv_inference_queue_duration_us{$SCOPE}[$__rate_interval]))
        / sum by (model) (rate(nv_inference_request_success{$SCOPE}[$__rate_interval]))

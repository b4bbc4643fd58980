# Cases for `promtool test rules`. Series have a value each minute. At each time, `firing` has the labels by summary.
- alert: SightgateDecisionsStalled
  series:
    sightgate_handler_lag{handler="inference"}: 0x5 3x20
    sightgate_handler_offset{handler="inference"}: 7x15 8+1x10
    sightgate_handler_lag{handler="odd"}: 900x25
    sightgate_handler_offset{handler="odd"}: 0+50x25
  firing:
    5m: {}
    7m: {}
    9m: {"Parts are not being decided: inference makes no progress.": {handler: inference}}
    17m: {}
- alert: SightgateDecisionsStalled
  series:
    sightgate_frames_accepted_total{line="a"}: 0+60x20
    sightgate_decisions_total{line="a", outcome="pass"}: 0+60x5 stale
    sightgate_frames_accepted_total{line="idle"}: 0+60x5 300x15
    sightgate_decisions_total{line="idle", outcome="pass"}: 0+60x5 300x15
  firing:
    5m: {}
    11m: {"Parts are not being decided: a makes no progress.": {line: a}}
- alert: SightgateLagHigh
  series:
    sightgate_handler_lag{handler="odd", pod="review-1"}: 900 900 10 501x10
    sightgate_handler_lag{handler="odd", pod="review-2"}: 900 900 10 501x10
    sightgate_handler_lag{handler="review"}: 500x13
    sightgate_handler_lag{handler="bridge-removed"}: 9000x13
  firing:
    7m: {}
    8m: {501 events wait for odd.: {handler: odd}}
- alert: SightgateDeadLetters
  series:
    sightgate_dead_letters_waiting{}: 0 0 2 2 2 0
  firing:
    1m: {}
    3m: {"2 events could not be handled, and their parts are held.": {}}
    5m: {}
- alert: SightgateReviewBacklog
  series:
    sightgate_review_waiting{line="a", pile="hold"}: 60x40
    sightgate_review_waiting{line="a", pile="engineer"}: 41x40
    sightgate_review_waiting{line="b", pile="hold", pod="review-1"}: 60x40
    sightgate_review_waiting{line="b", pile="hold", pod="review-2"}: 60x40
    sightgate_review_waiting{line="b", pile="collect"}: 5000x40
  firing:
    29m: {}
    30m: {101 held parts of a wait for a person.: {line: a}}
- alert: SightgateDrift
  series: &alerts
    sightgate_alerts_open{line="a", kind="input_shift"}: _ 1 1 stale
    sightgate_alerts_open{line="a", kind="reject_rate"}: _ _ 1 stale
    sightgate_alerts_open{line="b", kind="escape"}: _ 1 1 stale
    sightgate_alerts_open{line="c", kind="frozen"}: _ 2 2 stale
    sightgate_alerts_open{line="c", kind="monitor_silent"}: 1 1 1 1
  firing:
    0m: {}
    2m:
      The monitor reports input_shift on a.: {line: a, kind: input_shift}
      The monitor reports reject_rate on a.: {line: a, kind: reject_rate}
    3m: {}
- alert: SightgateEscapeFound
  series: *alerts
  firing:
    0m: {}
    1m: {A part of b was passed and should not have been (escape).: {line: b, kind: escape}}
    3m: {}
- alert: SightgateEquipmentFault
  series: *alerts
  firing:
    0m: {}
    1m: {c reports frozen.: {line: c, kind: frozen}}
- alert: SightgateNoProduct
  series:
    sightgate_line_changing{line="a"}: 0 1x8 0
    sightgate_line_changing{line="often"}: 1 0 1 0 1 0 1 0
  firing:
    3m: {}
    4m: {"Every part on a is held, because it has no product in force.": {line: a}}
    10m: {}
- alert: SightgateMonitorSilent
  series:
    sightgate_monitor_silence_seconds{}: 3 4 3 63+60x4 2
  firing:
    4m: {}
    5m: {"No monitor is running, so drift and frozen cameras go unnoticed.": {}}
    8m: {}
- alert: SightgateSpooling
  series:
    sightgate_spool_size_bytes{component="ingest-a"}: 0 5000 0 5000+5000x5
  firing:
    4m: {}
    5m: {"Frames wait on the disk of ingest-a, and their parts are not decided.": {component: ingest-a}}
- alert: SightgateServiceDown
  series:
    up{component="odd", pod="1"}: 0x10
    up{component="odd", pod="2"}: 1x10
    up{component="inference"}: 1 1 0x8
    up{component="decision"}: 1 1 stale
    up{component="explanation"}: 1x10
    up{component="review"}: 1x10
    up{component="monitor"}: 1x10
    up{component="retraining"}: 1x10
    up{component="triton"}: 1x10
  firing:
    4m: {}
    5m:
      No replica of inference answers.: {component: inference}
      No replica of decision answers.: {component: decision}
- alert: SightgateFiguresMissing
  series:
    sightgate_dead_letters_waiting{}: 0 0 stale
    sightgate_monitor_silence_seconds{}: 3x5 stale
  firing:
    4m: {}
    5m: {"Kafka or the review service is down, so other alerts cannot fire.": {server: Kafka}}
    9m:
      Kafka or the review service is down, so other alerts cannot fire.: {server: Kafka}
      PostgreSQL or the review service is down, so other alerts cannot fire.: {server: PostgreSQL}

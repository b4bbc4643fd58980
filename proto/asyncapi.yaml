asyncapi: 3.0.0
info:
  title: Sightgate decisions
  version: "1"
  description: >-
    Delivery is at least once and in any order. One (inspection, revision) has one content, and the highest revision
    stands. Open a gate only on OUTCOME_PASS with drives_gate, received by the deadline; silence means hold.
defaultContentType: application/protobuf
channels:
  decisions:
    address: "{prefix}decisions"
    parameters:
      prefix:
        description: SIGHTGATE_KAFKA_PREFIX.
        default: ""
    messages:
      decision:
        name: sightgate.v1.Decision
        summary: One revision of an inspection's outcome, with the keys of its frames in the object store.
        bindings:
          kafka:
            key: { type: string, description: The inspection. }
        headers:
          type: object
          description: CloudEvents 1.0, binary mode.
          required: [ce_specversion, ce_id, ce_source, ce_type, ce_subject, content-type]
          properties:
            ce_specversion: { const: "1.0" }
            ce_id: { type: string, description: The same on every delivery of the same revision. }
            ce_source: { const: sightgate }
            ce_type: { const: sightgate.v1.Decision }
            ce_subject: { type: string, description: The inspection. }
            content-type: { const: application/protobuf }
        payload:
          type: string
          format: binary
          description: The message sightgate.v1.Decision of sightgate/v1/events.proto, beside this file.
operations:
  publishDecision:
    action: send
    channel:
      $ref: "#/channels/decisions"

import json
import logging

from sightgate import telemetry
from sightgate.v1 import events_pb2 as pb


def test_a_log_line_in_a_stage_is_json_with_the_inspection_as_its_trace_id():
    frame = pb.Frame(inspection="ab" * 16, id="cd" * 16)
    with telemetry.stage("odd", frame):
        line = telemetry.JsonLines().format(logging.makeLogRecord({"msg": 'a "quoted"\nname'}))
    assert "\n" not in line
    assert (json.loads(line)["trace_id"], json.loads(line)["message"]) == (frame.inspection, 'a "quoted"\nname')

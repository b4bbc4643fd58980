import shutil
import sys

from deploy.local.install import BIN
from sightgate.events import convert
from sightgate.v1 import events_pb2 as pb
from tests.helpers import ROOT, evidence, run


def test_the_generated_code_is_fresh(tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", f"--python_out={tmp_path}", f"--pyi_out={tmp_path}"]
    run("proto/sightgate/v1/events.proto", command=protoc, cwd=ROOT)
    for name in ("events_pb2.py", "events_pb2.pyi"):
        assert (tmp_path / "sightgate/v1" / name).read_text() == (ROOT / "shared/sightgate/v1" / name).read_text()


def test_a_missing_or_unknown_outcome_is_review():
    assert convert.verdict_from_wire(pb.Decision()).outcome == "review"
    assert convert.verdict_from_wire(pb.Decision(outcome=99)).outcome == "review"


def test_evidence_crosses_the_wire_unchanged():
    sent = evidence(-1 / 3, novelty=0.1, layout=0.7)
    assert (
        convert.evidence_from_wire(pb.Evidence.FromString(convert.evidence_to_wire(sent).SerializeToString())) == sent
    )


def test_the_contracts_are_clean_and_break_no_reader_of_an_earlier_one(tmp_path):
    """The baseline is `buf build proto -o proto/baseline.binpb --exclude-source-info`."""
    buf = {"command": [BIN / "buf"], "cwd": ROOT}
    run("lint", "proto", **buf)
    run("breaking", "proto", "--against", "proto/baseline.binpb", **buf)
    changed = shutil.copytree(ROOT / "proto", tmp_path / "proto") / "sightgate/v1/events.proto"
    changed.write_text(changed.read_text().replace("drives_gate = 10", "drives_gate = 99"))
    assert (
        "drives_gate"
        in run("breaking", tmp_path / "proto", "--against", "proto/baseline.binpb", check=False, **buf).stdout
    )

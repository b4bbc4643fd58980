"""The explanation service, and the command for one image."""

import asyncio
import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from sightgate.adapters.bus import InProcessBus
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.store import FolderStore
from sightgate.attribution.methods import METHODS, Explanation
from sightgate.attribution.stored import derived_keys, read_explanation, write_explanation
from sightgate.errors import SightgateError
from sightgate.events.convert import heat_to_wire
from sightgate.events.public import decision_json
from sightgate.events.topics import Subscription
from sightgate.recipe import Recipe
from sightgate.runtime.preprocess import PATCH
from sightgate.v1 import events_pb2 as pb
from sightgate_explanation import requested, service, worker
from sightgate_station.cli import app
from tests.helpers import SIDE, eventually, json_lines, write


class Service:
    """Both subscriptions on a real bus, with one rejected frame in the store."""

    def __init__(self, root, model, image):
        self.root, self.store, self.explained = root, FolderStore(root), []
        catalogue = Catalogue(self.store)
        release = catalogue.publish(Recipe(line="a", model=""), model.package)
        self.frame = pb.Frame(id="ab12", view="main", recipe=release.version, key="frames/ab/ab12")
        self.store.put(self.frame.key, image.read_bytes())
        frames = FrameReader(self.store, catalogue)
        self.requests = requested.Requests(self.store, catalogue, frames)
        listener = Subscription(
            name="test", events=(pb.FrameExplained,), handle=lambda e: self.explained.extend(e) or ()
        )
        self.bus = InProcessBus([service.subscription(self.store, frames), self.requests.subscription, listener])

    def run(self, scenario):
        async def main():
            self.loop = asyncio.get_running_loop()
            async with self.bus.running(), asyncio.TaskGroup() as group:
                task = group.create_task(self.requests.answer(self.bus))
                await asyncio.to_thread(scenario)
                task.cancel()

        asyncio.run(main())

    def send(self, event):
        asyncio.run_coroutine_threadsafe(self.bus.publish([event]), self.loop).result()

    def request(self, method, frame=None):
        self.send(pb.ExplanationRequested(frame=frame or self.frame, method=method))

    def ask(self, method, frame=None):
        before = len(self.explained)
        self.request(method, frame)
        eventually(lambda: len(self.explained) > before)
        return read_explanation(self.store, frame or self.frame, method)

    def reject(self):
        result = pb.FrameResult(frame=self.frame, heat=heat_to_wire(np.pad([[1.0]], ((1, 6), (5, 2)))))
        self.send(decision := pb.Decision(outcome=pb.OUTCOME_REJECT, frames=[result]))
        return decision

    def changed_frame(self, **changes):
        frame = pb.Frame(id="ab12", view="main", recipe=self.frame.recipe, key=self.frame.key)
        frame.MergeFrom(pb.Frame(**changes))
        return frame


@pytest.fixture
def explaining(tmp_path, model, examples):
    return Service(tmp_path / "store", model, examples["reject"])


@pytest.fixture
def replace_torch(tmp_path, monkeypatch):
    """Gives the worker's process a torch that is only this source."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "modules"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return lambda source: write(tmp_path / "modules/torch.py", source.encode())


def test_subscribers_get_a_mask_and_boxes_and_retention_can_find_every_result(explaining):
    store, frame = explaining.store, explaining.frame

    def scenario():
        shown, (event,) = decision_json(explaining.reject())["frames"][0], explaining.explained
        boxes = np.array([(box.left, box.top, box.right, box.bottom) for box in event.boxes])
        around = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
        assert around == pytest.approx((88, 24, 88, 24), abs=PATCH)
        assert shown["mask"] == f"/objects/{event.mask_key}"
        assert Image.open(io.BytesIO(store.get(event.mask_key))).getbbox() == around
        assert derived_keys(store, frame) == [event.overlay_key, event.mask_key]

        assert read_explanation(store, frame, "grad-cam") is None
        assert explaining.ask("grad-cam").heat.max() == explaining.ask("grad-cam").heat.max() == 1
        assert explaining.explained[-1].boxes
        assert store.get(explaining.explained[-1].overlay_key).startswith(b"\xff\xd8")
        assert explaining.ask("feature-maps").picture.ndim == 3
        assert "need a transformer" in explaining.ask("attention").error
        assert not explaining.explained[-1].overlay_key

    explaining.run(scenario)
    for key in derived_keys(store, frame):
        store.delete(key)
    assert list(explaining.root.rglob("ab12*")) == [explaining.root / frame.key]


def test_a_host_with_no_torch_draws_heat_maps_and_says_what_other_methods_need(explaining, replace_torch):
    replace_torch("raise ModuleNotFoundError(name='torch')")

    def scenario():
        assert "'train' extra" in explaining.ask("lime").error
        explaining.reject()
        assert explaining.explained[-1].boxes

    explaining.run(scenario)


def test_a_bad_request_gets_its_cause_or_is_ignored(explaining):
    def scenario():
        explaining.request("../../models")
        explaining.request("lime", explaining.changed_frame(id="../x"))
        assert not explaining.explained
        for change, cause in [("key", "frame is missing"), ("view", "No model judged"), ("recipe", "recipe 'gone'")]:
            assert cause in explaining.ask("lime", explaining.changed_frame(**{change: "gone"})).error

    explaining.run(scenario)


def test_a_method_that_hangs_or_crashes_holds_nothing_up(explaining, replace_torch, monkeypatch, tmp_path):
    pid = tmp_path / "pid"
    replace_torch(f"import os, time; print(os.getpid(), file=open({str(pid)!r}, 'w'), flush=True); time.sleep(999)")
    monkeypatch.setattr(requested, "MOST_WAITING", 1)
    write_explanation(explaining.store, explaining.frame, "lime", Explanation(error="An old error."))

    def scenario():
        explaining.request("lime")
        process = int(eventually(lambda: pid.exists() and pid.read_text()))
        assert read_explanation(explaining.store, explaining.frame, "lime") is None
        assert explaining.bus.stalled(0) == []
        explaining.reject()
        assert explaining.explained[-1].boxes
        assert "Ask again later" in explaining.ask("shap").error

        os.kill(process, 9)
        assert (
            "ran out of memory"
            in eventually(lambda: read_explanation(explaining.store, explaining.frame, "lime")).error
        )
        eventually(lambda: explaining.explained[-1].method == "lime")
        monkeypatch.setattr(worker, "LONGEST_SECONDS", 0.01)
        assert "took more than" in explaining.ask("lime").error

    explaining.run(scenario)


def sightgate_explain(*arguments):
    """In this process, which has torch loaded already."""
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False).stdout


def test_one_image_is_explained_into_a_new_folder_each_time(model_folder, examples, tmp_path):
    arguments = (model_folder, examples["reject"], "--out", tmp_path, "--method", "saliency")
    saliency, features = json_lines(sightgate_explain(*arguments, "--method", "feature-maps", "--jsonl"))
    assert Image.open(saliency["picture"]).size == Image.open(saliency["mask"]).size == (SIDE, SIDE)
    assert saliency["boxes"]
    assert Path(features["picture"]).is_file()
    assert "region(s), the largest at" in sightgate_explain(*arguments)
    assert len(list(tmp_path.glob("*/saliency.jpg"))) == 2
    assert all(name in "".join(sightgate_explain("--help").split()) for name in METHODS)


def test_what_cannot_be_explained_is_an_error_with_its_cause(model_folder, examples, tmp_path):
    for arguments, cause in [
        ((model_folder, examples["reject"], "--method", "cam"), "The methods are heat-map"),
        ((model_folder, examples["reject"], "--method", "attention"), "need a transformer"),
        ((model_folder, write(tmp_path / "empty.png", b"")), "empty.png is empty"),
        ((model_folder, examples["reject"], "--view", "top"), "views are main"),
    ]:
        with pytest.raises(SightgateError, match=cause):
            sightgate_explain(*arguments, "--out", tmp_path)

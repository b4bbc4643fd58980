"""One model that is tiled, aligned and masked. Its tiles are a quarter of the real ones, so that it trains quickly."""

import time

import numpy as np
import pytest

import sightgate
from sightgate.adapters import queries
from sightgate.attribution.explain import explain
from sightgate.attribution.subject import Subject
from sightgate.data.exchange.read import read_labelled
from sightgate.data.sample import Sample
from sightgate.errors import DataError
from sightgate.events.convert import heat_from_wire
from sightgate.imaging.overlay import encode_jpeg, encode_png, shrink
from sightgate.inspection import inspect_pixels
from sightgate.progress import SILENT
from sightgate.recipe import Recipe
from sightgate.regions_file import Regions, ViewRegions
from sightgate.rules.aim import Aim
from sightgate.runtime import tiles
from sightgate.runtime.framing import Framing
from sightgate.runtime.preprocess import Size
from sightgate.training import retrain, scan
from sightgate.training.cache import FeatureCache
from sightgate.training.plan import Detail, choose_size
from sightgate.training.presets import Preset
from sightgate.training.sources import Strategy
from sightgate.training.survey import Frame
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest.intake import Arrival
from sightgate_station.backends import station_backend
from tests.helpers import eventually, write
from tests.sheets import LABEL, draw_sheet, rectangle, write_sheets
from tests.stations import running

FRAME, HOW = Size(800, 600), {"slip": 0.03, "has_label": True}
AREA = rectangle(0.06, 0.06, 0.94, 0.94)


@pytest.fixture(scope="module", autouse=True)
def _small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        for module, name, value in (
            (tiles, "MOST_WHOLE", 200),
            (tiles, "TILE", 16),
            (tiles, "WINDOW", 8),
            (scan, "WINDOW", 8),
        ):
            patch.setattr(module, name, value)
        yield


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    data = tmp_path_factory.mktemp("sheets")
    write_sheets(data, {"train": {"good": 30, "pit": 8}}, FRAME, 10, **HOW)
    reference = encode_jpeg(shrink(draw_sheet(np.random.default_rng(0), FRAME, slip=0).pixels, 512))
    label = rectangle(*np.add(LABEL, (-0.02, -0.02, 0.02, 0.02)))
    regions = Regions(views={"main": ViewRegions(inspect=[AREA], ignore=[label], reference=reference)})
    write(data / "regions.json", regions.model_dump_json().encode())
    return data


@pytest.fixture(scope="module")
def model(train, sheets, tmp_path_factory):
    train(sheets, folder := tmp_path_factory.mktemp("sheet-model"), smallest_defect=10)
    return folder, sightgate.load(folder)


def sheet(seed, pit=0):
    return draw_sheet(np.random.default_rng(100 + seed), FRAME, pit, **HOW)


def distance_of_peak(heat, drawing):
    peak = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape * FRAME[::-1]
    return np.linalg.norm(peak - np.argwhere(drawing.mask).mean(axis=0))


def test_small_pits_are_found_where_they_are_and_a_changing_label_raises_no_alarm(model):
    _, loaded = model
    assert tiles.is_tiled(loaded.card.views["main"].size)
    for drawing in (sheet(seed, 10) for seed in range(10)):
        verdict, scored = inspect_pixels(loaded, drawing.pixels, "main")
        assert verdict.outcome == "reject"
        assert distance_of_peak(scored.heat, drawing) < 50
    outcomes = [inspect_pixels(loaded, sheet(seed).pixels, "main")[0].outcome for seed in range(10, 30)]
    assert "reject" not in outcomes
    assert outcomes.count("pass") >= 16


def test_a_gradient_method_explains_the_window_about_the_defect(model):
    subject = Subject.of(model[1], (drawing := sheet(0, 10)).pixels)
    assert subject.pixels.shape == (128, 128, 3)
    assert distance_of_peak(subject.over_frame(explain(subject, "saliency").heat), drawing) < 30


def test_a_station_places_the_heat_on_the_frame_and_holds_what_it_cannot_align(model, tmp_path):
    with station_backend(tmp_path) as backend, running(backend, Recipe(line="sheets", model=str(model[0]))) as station:

        def decide(name, pixels):
            sent = Arrival(
                line="sheets", part=name, view=None, content=encode_png(pixels), captured_at=time.time(), key=name
            )
            inspection = station.intake.accept(sent).inspection
            return eventually(lambda: queries.revisions(backend.database, inspection))[0]

        rejected = decide("pitted", (drawing := sheet(1, 10)).pixels)
        assert rejected.outcome == pb.OUTCOME_REJECT
        assert distance_of_peak(heat_from_wire(rejected.frames[0].heat), drawing) < 50
        held = decide("turned over", sheet(11).pixels[:, ::-1].copy())
        assert held.outcome == pb.OUTCOME_REVIEW
        assert "alignment" in [reason.code for reason in held.reasons]


def test_training_refuses_a_reference_that_most_photos_do_not_match(train, sheets, flanges, tmp_path):
    with pytest.raises(DataError, match="140 of 140 images do not match the reference"):
        train(flanges, tmp_path / "model", regions=sheets / "regions.json")


def test_retraining_keeps_the_regions_or_takes_new_ones_at_the_same_scale(model, sheets, monkeypatch, tmp_path):
    def stop(_, plan, *__):
        raise StopIteration(plan.sights["main"])

    def sight(regions):
        options = {"aim": Aim(), "bit_depth": None, "cache": FeatureCache(tmp_path), "scratch": tmp_path}
        with pytest.raises(StopIteration) as stopped:
            retrain.retrain(
                items, start=model[1].package, strategy=Strategy.HEADS, regions=regions, progress=SILENT, **options
            )
        return stopped.value.value

    monkeypatch.setattr(retrain, "fit_model", stop)
    items, view = read_labelled(sheets, None, tmp_path, progress=SILENT), model[1].card.views["main"]
    assert (sight(None).framing, sight(None).size) == (view.framing, view.size)
    half = sight(Regions(views={"main": ViewRegions(inspect=[rectangle(0.06, 0.06, 0.5, 0.94)])}))
    assert (half.size, half.framing.reference) == ((view.size.width / 2, view.size.height), None)


@pytest.mark.parametrize(
    ("frame", "label", "detail", "seen"),
    [
        ((5472, 3648), "good", Detail(), (2192, 1456)),
        ((8192, 2048), "good", Detail(), (3280, 816)),
        ((8192, 2048), "good", Detail(smallest_defect=4), (8192, 2048)),
        ((8192, 2048), "good", Detail(smallest_defect=64), (512, 128)),
        ((8192, 2048), "crazing", Detail(), (1280, 320)),
        ((1200, 1200), "good", Detail(), (400, 400)),
    ],
)
def test_a_large_frame_is_seen_closely_enough_for_ten_pixels(frame, label, detail, seen):
    assert choose_size([surveyed(*frame, label)], Framing(), detail, SILENT) == seen


@pytest.mark.parametrize(
    ("side", "detail", "seen"),
    [
        (128, Detail(), 192),
        (900, Detail(), 384),
        (1200, Detail(), 400),
        (512, Detail(side=256), 256),
        (512, Detail(smallest_defect=8), 256),
    ],
)
def test_the_accurate_preset_enlarges_a_small_input_unless_the_user_chose_it(side, detail, seen):
    assert choose_size([surveyed(side, side, "good")], Framing(), detail, SILENT, Preset.ACCURATE) == (seen, seen)


def surveyed(width, height, label):
    sample = Sample(path=None, name="", folder=label, label=label, split="train")
    return Frame(sample=sample, width=width, height=height, thumbnail=None, peak=None, annotation=None, marked_pixels=0)

"""The regions editor's photos, file and guard."""

import numpy as np
import pytest
from fastapi.testclient import TestClient

from sightgate.errors import SightgateError
from sightgate.imaging.overlay import encode_png
from sightgate.regions_file import read_regions
from sightgate_station.editor.photos import find_photos, guess_bit_depth
from sightgate_station.editor.server import editor_app
from sightgate_station.editor.session import Session
from tests.helpers import part_png, write

TRIANGLE, WHOLE = [[0.1, 0.1], [0.9, 0.1], [0.5, 0.9]], [[0, 0], [1, 0], [1, 1], [0, 1]]


def names(photos, pattern=None, manifest=None):
    return {view: [s.name for s in own] for view, own in find_photos(photos, pattern, manifest).items()}


@pytest.fixture
def client(tmp_path):
    photo = write(tmp_path / "a.png", part_png(1))
    session = Session(tmp_path / "regions.json", find_photos(photo, None, None), 16)
    return TestClient(editor_app(session, "secret", "ticket"))


def test_good_photos_come_first_without_masks_and_test_photos(tmp_path):
    for name in ("train/crack/1_a", "train/OK/2_a", "train/OK/2_b", "Test/OK/3_a", "ground_truth/crack/1_a_mask"):
        write(tmp_path / f"{name}.PNG", b"")
    by_view = {"a": ["train/OK/2_a", "train/crack/1_a"], "b": ["train/OK/2_b"]}
    assert names(tmp_path, "{part}_{view}") == by_view
    assert names(tmp_path / "Test/OK") == {"main": ["3_a"]}
    rows = "\ufeffpath;part;view\r\ntrain\\crack\\1_a.PNG;1;a\r\ntrain/OK/2_a.PNG;2;a\r\ntrain/OK/2_b.PNG;2;b\r\n"
    write(tmp_path / "manifest.csv", rows.encode())
    assert names(tmp_path) == by_view


def test_what_cannot_be_edited_is_refused_with_its_cause(tmp_path):
    with pytest.raises(SightgateError, match="There are no photos in"):
        names(tmp_path)
    photos = find_photos(write(tmp_path / "a.png", b""), None, None)
    with pytest.raises(SightgateError, match="does not match the pattern"):
        names(tmp_path, "{part}_{view}")
    with pytest.raises(SightgateError, match="There is no folder"):
        Session(tmp_path / "nowhere/regions.json", photos, 16)
    with pytest.raises(SightgateError, match="is not a regions file"):
        Session(write(tmp_path / "recipe.yaml", b"line: a"), photos, 16)


def test_a_12_bit_photo_is_scaled_as_in_training(tmp_path):
    write(tmp_path / "a.png", encode_png(np.full((20, 20), 4000, np.uint16)))
    assert guess_bit_depth(find_photos(tmp_path, None, None)["main"]) == 12


def test_nothing_is_served_or_saved_without_the_secret_and_the_ticket_works_once(client, tmp_path):
    for path in ("/", "/regions", "/secre/regions", "/secrets/regions", "/%C3%A9/regions", "//secret/regions"):
        assert client.get(f"http://testserver{path}").status_code == 403
        assert client.put(f"http://testserver{path}", json=[{"inspect": [TRIANGLE]}]).status_code == 403
    assert not (tmp_path / "regions.json").exists()
    page = client.get("/ticket")
    assert (page.url.path, page.headers["Referrer-Policy"]) == ("/secret/", "same-origin")
    assert client.get("/ticket").status_code == 403


def test_a_save_that_training_would_refuse_or_that_would_lose_work_leaves_the_file(client, tmp_path):
    def refusal(*views):
        return client.put("/secret/regions", json=views).json()["detail"]

    assert client.put("/secret/regions", json=[{"inspect": [TRIANGLE], "reference": 0}]).is_success
    saved = read_regions(tmp_path / "regions.json")
    assert "nothing to inspect" in refusal({"ignore": [WHOLE]})
    assert "inspect" in refusal({"inspect": [TRIANGLE[:2]]})
    assert "no such photo" in refusal({"reference": 7})
    assert "Reload" in refusal({}, {})
    assert read_regions(tmp_path / "regions.json") == saved
    write(tmp_path / "regions.json", b'{"views": {}}')
    assert "was changed meanwhile" in refusal({"inspect": [TRIANGLE]})

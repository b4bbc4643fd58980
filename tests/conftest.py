import functools
import os
import tempfile
import uuid
from pathlib import Path

import filelock
import psycopg
import pytest
from hypothesis import settings

import sightgate
from deploy.local.servers import running_servers
from sightgate.simulator.line import write_dataset
from tests.helpers import SIDE, write_view_set

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def train():
    """`sightgate.train`, exporting each backbone only once."""
    from sightgate.training import fit

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "export_backbone", functools.cache(fit.export_backbone))
        yield sightgate.train


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """A folder that `make` fills once for all of pytest's processes."""
    own = tmp_path_factory.getbasetemp()
    root = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "once"

    def made(name, make):
        with filelock.FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                make(root / name)
        return root / name

    return made


@pytest.fixture(scope="session")
def flanges(once):
    splits = {"train": {"good": 100, "pit": 20, "rust": 20}, "test": {"good": 40, "pit": 10, "rust": 10}}
    return once("flange-photos", lambda folder: write_dataset(folder, splits, side=SIDE))


@pytest.fixture(scope="session")
def model_folder(train, flanges, once):
    return once("flanges", lambda folder: train(flanges, folder))


@pytest.fixture(scope="session")
def model(model_folder):
    return sightgate.load(model_folder)


@pytest.fixture(scope="session")
def examples(model, flanges):
    """A file that plainly passes and one that is plainly rejected."""
    results = sorted(sightgate.inspect(model, flanges / "test"), key=lambda result: result.defect_score)
    passed = min((r for r in results[:20] if r.outcome == "pass"), key=lambda result: result.evidence.novelty)
    assert results[-1].outcome == "reject"
    return {"pass": passed.path, "reject": results[-1].path}


@pytest.fixture(scope="session")
def two_views(train, once):
    """Photos and X-rays, of which one shows each defect, and its model's folder."""
    data = once("view-photos", write_view_set)
    return data, once("views", lambda folder: train(data, folder, pattern="{part}_{view}"))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SIGHTGATE_DATA"):
        pytest.skip("SIGHTGATE_DATA does not name the folder of public image sets")
    return Path(os.environ["SIGHTGATE_DATA"])


@pytest.fixture(scope="session")
def servers():
    """Real Kafka, MinIO and PostgreSQL. `make servers` installs them."""
    # Not under pytest's folder, which PostgreSQL's user cannot enter.
    with tempfile.TemporaryDirectory(prefix="sightgate-") as folder, running_servers(Path(folder)) as running:
        yield running


@pytest.fixture
def plant_environment(servers):
    """SIGHTGATE_* variables for topics, a bucket and a schema that no other test uses."""
    name, url = f"test{uuid.uuid4().hex[:12]}", servers.settings["SIGHTGATE_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE USER {name} PASSWORD '{name}'; CREATE SCHEMA AUTHORIZATION {name}")
    return servers.settings | {
        "SIGHTGATE_DATABASE_URL": f"postgresql://{name}:{name}@{url.partition('@')[2]}",
        "SIGHTGATE_S3_BUCKET": name,
        "SIGHTGATE_KAFKA_PREFIX": f"{name}.",
        "SIGHTGATE_KAFKA_SESSION_SECONDS": "3",
    }

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from google.protobuf import text_format
from tritonclient.grpc import InferenceServerClient, model_config_pb2

from deploy.local.process import free_port
from deploy.local.servers import receiver, started, triton
from sightgate.adapters import inference
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.s3 import S3Store
from sightgate.adapters.triton.client import TritonInference
from sightgate.adapters.triton.repository import build_repository, ensemble_name
from sightgate.errors import ModelError
from sightgate.imaging.decode import read_image
from sightgate.recipe import Recipe
from sightgate.rules.judge import judge_frame
from sightgate.runtime.package import Package, pack_arrays
from tests.faults.plant import running_plant
from tests.helpers import client_for, eventually, run, settings_of, signed_in


def test_triton_gives_the_outcomes_of_the_process_and_gets_its_models_back(
    plant_environment, model, flanges, tmp_path, monkeypatch
):
    run("setup", "--partitions", 1, env=os.environ | plant_environment)
    store, ports = S3Store(settings_of(plant_environment)), [free_port(), free_port()]
    catalogue, addresses = Catalogue(store), [f"127.0.0.1:{port}" for port in ports]
    replicas = [triton(tmp_path / f"{port}.log", plant_environment, port) for port in ports]
    frames, limits = [read_image(path) for path in flanges.glob("test/*/*")], model.card.views["main"].limits

    def is_loaded(address):
        with InferenceServerClient(address) as client:
            return client.is_model_ready(ensemble_name(model.id, 0))

    with started(replicas), closing(TritonInference(addresses, store, catalogue)) as engine:
        catalogue.publish(Recipe(line="a", model=""), model.package)
        engine.load(model.id)
        assert all(map(is_loaded, addresses))
        replicas[0].kill()
        with ThreadPoolExecutor(8) as pool:
            for frame, there in zip(frames, pool.map(lambda f: engine.score(model.id, "main", f), frames), strict=True):
                here = model.score(frame, "main")
                assert judge_frame(there.evidence, limits).outcome == judge_frame(here.evidence, limits).outcome
                assert there.evidence.defect_score == pytest.approx(here.evidence.defect_score, abs=1e-3)
                assert there.evidence.spread > 0
                np.testing.assert_allclose(there.heat, here.heat, atol=1e-3)
        with pytest.raises(ModelError, match="refused the frame"):
            engine.score(model.id, "main", np.zeros((8, 8, 2), np.uint8))
        replicas[0].start()
        eventually(lambda: is_loaded(addresses[0]))

        arrays = model.package.arrays("view-0.npz")
        arrays["1.novelty.whitening"] *= 1.1
        drifted = Package({**model.package.files, "view-0.npz": pack_arrays(arrays)})
        catalogue.publish(Recipe(line="a", model=""), drifted)
        with pytest.raises(ModelError, match="fails its self-test on Triton"):
            engine.load(drifted.id)
        engine.unload_all_but([])
        monkeypatch.setattr(inference, "IDLE_SECONDS", 0)
        engine.unload_all_but([model.id])
        assert all(map(is_loaded, addresses))
        with InferenceServerClient(addresses[1]) as client:

            def ready():
                return {
                    found.name[:16] for found in client.get_model_repository_index().models if found.state == "READY"
                }

            eventually(lambda: ready() == {model.id})
        assert engine.score(model.id, "main", frames[0]).evidence.is_finite


def test_the_gpu_form_fits_tritons_schema_and_every_tensor_has_a_source(model):
    files = build_repository(model.package, "gpu")
    configs = [
        text_format.Parse(text, model_config_pb2.ModelConfig()) for path, text in files.items() if "pbtxt" in path
    ]
    by_name = {config.name: config for config in configs}
    available = {"frame"}
    for step in by_name.pop(ensemble_name(model.id, 0)).ensemble_scheduling.step:
        config = by_name[step.model_name]
        assert set(step.input_map) == {tensor.name for tensor in config.input}
        assert set(step.input_map.values()) <= available
        assert config.HasField("dynamic_batching")
        available |= set(step.output_map.values())
    assert {"evidence", "heat"} <= available
    on_gpu = [c for c in by_name.values() if c.instance_group[0].kind == model_config_pb2.ModelInstanceGroup.KIND_GPU]
    assert [(c.backend, f"{c.name}/1/model.onnx" in files) for c in on_gpu] == [("onnxruntime", True)] * 2


def test_a_part_is_one_trace_from_ingest_through_triton_to_its_decision(
    plant_environment, model_folder, examples, tmp_path
):
    port, metrics_port = free_port(), free_port()
    collector = receiver(tmp_path / "traces.log", port, "traces")
    meter = receiver(tmp_path / "metrics.log", metrics_port, "metrics")
    exporting = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_METRIC_EXPORT_INTERVAL": "2000"}
    exporting["OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"] = f"http://127.0.0.1:{metrics_port}/v1/metrics"
    services = dict.fromkeys(("triton", "ingest", "odd", "inference", "decision", "explanation"), 1)
    with (
        started([collector, meter]),
        running_plant(plant_environment | exporting, tmp_path, services, ["--model", model_folder]) as (_, (ingest,)),
        client_for(ingest, signed_in(plant_environment, "engineer")) as client,
    ):

        def decide():
            accepted = client.post("/lines/main/frames", content=examples["reject"].read_bytes())
            return client.get(accepted.headers["location"], params={"wait": 100}).json()

        def spans(inspection):
            found = re.findall(r"Trace ID\s*: (\w+).*?Name\s*: (\S+)", collector.log.read_text(), re.DOTALL)
            return {name for trace, name in found if trace == inspection}

        inspections = [decide()["inspection"] for _ in range(8)]
        eventually(lambda: all(spans(inspection) >= set(services) - {"triton"} for inspection in inspections))
        # Triton 2.51 now and then ignores the header and starts a trace of its own.
        eventually(lambda: any("InferRequest" in spans(inspection) for inspection in inspections))
        metrics = ("frames.accepted", "decisions", "stage.duration", "decision.latency", "consumer.lag", "outbox.depth")
        eventually(lambda: all(f"sightgate.{name}" in meter.log.read_text() for name in metrics))
        collector.kill()
        assert decide()["outcome"] == "reject"

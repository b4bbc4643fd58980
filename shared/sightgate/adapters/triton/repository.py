"""A model as a Triton model repository: for each view, an ensemble of preprocessing, the members and fusion."""

from collections.abc import Mapping
from typing import Any, Literal

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from sightgate.runtime.package import CARD, Package
from sightgate.runtime.tiles import is_tiled

Form = Literal["cpu", "gpu"]
FORMS: tuple[Form, ...] = ("cpu", "gpu")
MAX_BATCH = 16
_OUTPUTS = ("evidence", "heat", "signature")

# A tensor's type and dimensions, by its name without the member's number.
_TENSORS = {
    "frame": (schema.TYPE_UINT8, [-1, -1, -1]),
    "pixels": (schema.TYPE_UINT8, [-1, -1, 3]),
    "features": (schema.TYPE_FP32, [-1, -1, -1]),
    "samples": (schema.TYPE_FP32, [-1, -1]),
    "patches": (schema.TYPE_FP32, [-1, -1]),
    "signature": (schema.TYPE_FP32, [2, -1]),
    "evidence": (schema.TYPE_STRING, [1]),
    "heat": (schema.TYPE_FP32, [-1, -1]),
}


def ensemble_name(model: str, view: int) -> str:
    """A model's id is in every name, so loading a new version never touches one that is in use."""
    return f"{model}-view{view}"


def build_repository(package: Package, form: Form) -> dict[str, bytes]:
    """Paths and contents. In the GPU form, backbones run on Triton's own ONNX Runtime backend.

    That backend knows nothing of tiles, so a tiled view has the CPU form in both.
    """
    files: dict[str, bytes] = {}
    for view, card in enumerate(package.card.views.values()):
        ensemble = _Ensemble(package, view, files)
        ensemble.add_python("preprocess", "Preprocess", {"frame": "frame"}, {"pixels": "pixels"})
        fused: dict[str, str] = {}
        for member in range(len(package.card.members)):
            graph, source = package.files[f"member-{member}.onnx"], {"pixels": "pixels"}
            own = {"heads.npz": package.files[f"view-{view}.npz"]}
            if form == "gpu" and not is_tiled(card.size):
                features = {"features": f"features_{member}"}
                on_gpu = {"backend": "onnxruntime", "instance_group": [{"kind": "KIND_GPU"}]}
                ensemble.add(f"backbone{member}", source, features, {"model.onnx": graph}, **on_gpu)
                source = features
            else:
                own["backbone.onnx"] = graph
            outputs = {name: f"{name}_{member}" for name in ("samples", "patches", "signature")}
            ensemble.add_python(f"member{member}", "Member", source, outputs, own, member)
            fused |= {name: name for name in outputs.values()}
        ensemble.add_python("fusion", "Fusion", fused, {name: name for name in _OUTPUTS})
        ensemble.close()
    return files


class _Ensemble:
    def __init__(self, package: Package, view: int, files: dict[str, bytes]) -> None:
        self._card, self._view, self._files = package.files[CARD], view, files
        self._name = ensemble_name(package.id, view)
        self._steps: list[dict[str, Any]] = []

    def add_python(
        self,
        step: str,
        kind: str,
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        files: Mapping[str, bytes] | None = None,
        member: int = 0,
    ) -> None:
        code = f"from sightgate.runtime.triton_steps import {kind} as TritonPythonModel\n".encode()
        self.add(
            step,
            inputs,
            outputs,
            {"model.py": code, CARD: self._card, **(files or {})},
            backend="python",
            instance_group=[{"kind": "KIND_CPU"}],
            parameters={"view": {"string_value": str(self._view)}, "member": {"string_value": str(member)}},
        )

    def add(
        self, step: str, inputs: Mapping[str, str], outputs: Mapping[str, str], files: Mapping[str, bytes], **how: Any
    ) -> None:
        """`inputs` and `outputs` map the step's tensors to the ensemble's."""
        name = f"{self._name}-{step}"
        self._steps.append({"model_name": name, "model_version": 1, "input_map": inputs, "output_map": outputs})
        self._write(name, list(inputs), list(outputs), files, dynamic_batching={}, **how)

    def close(self) -> None:
        # An object store has no empty folders, and Triton needs the version's.
        how = {"platform": "ensemble", "ensemble_scheduling": {"step": self._steps}}
        self._write(self._name, ["frame"], list(_OUTPUTS), {"keep": b""}, **how)

    def _write(self, name: str, inputs: list[str], outputs: list[str], files: Mapping[str, bytes], **how: Any) -> None:
        def described(tensors: list[str]) -> list[dict[str, Any]]:
            kinds = {tensor: _TENSORS[tensor.partition("_")[0]] for tensor in tensors}
            return [{"name": tensor, "data_type": kind, "dims": dims} for tensor, (kind, dims) in kinds.items()]

        config = schema.ModelConfig(
            name=name, max_batch_size=MAX_BATCH, input=described(inputs), output=described(outputs), **how
        )
        self._files |= {f"{name}/1/{file}": content for file, content in files.items()}
        self._files[f"{name}/config.pbtxt"] = text_format.MessageToString(config).encode()

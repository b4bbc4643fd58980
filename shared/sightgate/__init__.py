"""Visual inspection that decides alone only where it has measured that it may.

The public names load on first use, so that the command line starts quickly and only `train` and a GPU need torch.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

# Both libraries report usage by default, and read these when they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from sightgate.device.choice import load as load
    from sightgate.errors import SightgateError as SightgateError
    from sightgate.evaluation.evaluate import Evaluation as Evaluation
    from sightgate.evaluation.evaluate import evaluate as evaluate
    from sightgate.inspection import Result as Result
    from sightgate.inspection import inspect as inspect
    from sightgate.rules.aim import Aim as Aim
    from sightgate.rules.verdict import Outcome as Outcome
    from sightgate.rules.verdict import Risk as Risk
    from sightgate.runtime.model import Model as Model
    from sightgate.training.train import train as train

_HOMES = {
    "Aim": "rules.aim",
    "Evaluation": "evaluation.evaluate",
    "Model": "runtime.model",
    "Outcome": "rules.verdict",
    "Result": "inspection",
    "Risk": "rules.verdict",
    "SightgateError": "errors",
    "evaluate": "evaluation.evaluate",
    "inspect": "inspection",
    "load": "device.choice",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sightgate' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sightgate.{_HOMES[name]}"), name)

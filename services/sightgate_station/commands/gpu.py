"""The command that checks a GPU against the CPU."""

import contextlib
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightgate.errors import SightgateError
from sightgate_station.commands.options import BitDepth, Manifest, ModelFolder, Pattern

app = typer.Typer()


class Device(StrEnum):
    CUDA = "cuda"
    CPU = "cpu"


@app.command("gpu-check")
def gpu_check(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files or folders.")],
    device: Annotated[Device, Option(help="cpu runs the GPU's code with no GPU.")] = Device.CUDA,
    seconds: Annotated[float, Option(min=0, help="How long to time each engine.")] = 5,
    triton: Annotated[bool, Option("--triton", help="Also the plant's Triton. Stores the model there.")] = False,
    pattern: Pattern = None,
    manifest: Manifest = None,
    bit_depth: BitDepth = None,
) -> None:
    """Check that the GPU gives the CPU's outcomes, and time it beside eager torch."""
    from sightgate.device.choice import why_no_gpu

    if device is Device.CUDA and (lack := why_no_gpu()):
        raise SightgateError(f"There is no GPU to check: {lack}. --device cpu runs the same code without one.")
    servers = os.environ.get("SIGHTGATE_TRITON_SERVERS")
    if triton and not servers:
        raise SightgateError("--triton needs the plant's SIGHTGATE_* settings, with SIGHTGATE_TRITON_SERVERS.")

    from sightgate.device import check
    from sightgate.device.model import on_device
    from sightgate.imaging.decode import read_image
    from sightgate.inspection import Result, inspect
    from sightgate.runtime.model import Model, load
    from sightgate_station import terminal

    def show(line: str) -> None:
        typer.echo(terminal.plain(line))

    def results(engine: Model) -> list[Result]:
        return list(inspect(engine, paths, pattern=pattern, manifest=manifest, bit_depth=bit_depth))

    reference = load(model)
    card, package, expected = reference.card, reference.package, results(reference)
    if not (scored := [(result.path, result.view) for result in expected if result.evidence and result.view]):
        raise SightgateError(f"The model can score no image in {', '.join(map(str, paths))}.")
    path, view = scored[0]
    frame = card.views[view].prepare(read_image(path, bit_depth or card.bit_depth)).pixels
    show(f"{len(scored)} of {len(expected)} file(s) scored. Timed on {frame.shape[1]}x{frame.shape[0]} pixels.")
    show(f"The CPU, ONNX Runtime: {check.model_rate(reference, frame, view, seconds):.1f} frames/s")
    engines, differs = [on_device(package, device.value)], False
    eager = check.eager_rates(card, frame, device.value, seconds)
    for length, rate in eager.items():
        show(f"Eager torch on {device}, backbones alone, batches of {length}: {rate:.1f} frames/s")
    with contextlib.ExitStack() as stack:
        if triton:
            from sightgate_station.backends import plant_backend

            backend = stack.enter_context(plant_backend())
            backend.inference.load(backend.catalogue.keep(package))
            engines.append(check.Served(package, backend.inference, f"Triton at {servers}"))
        for engine in engines:
            comparison = check.compare(expected, results(engine))
            differs |= bool(comparison.differing)
            show(f"On {engine.engine}:")
            show(f"  {len(comparison.differing)} differ; scores are up to {comparison.largest_score_gap:.2g} apart")
            for cpu, own in comparison.differing:
                said = " ".join(map(str, own.reasons))
                show(f"  {cpu.path}: {cpu.frame_verdict.outcome} on the CPU, {own.frame_verdict.outcome} here. {said}")
            rate = check.model_rate(engine, frame, view, seconds)
            ratios = ", ".join(f"{rate / other:.2f}x eager batches of {length}" for length, other in eager.items())
            show(f"  {rate:.1f} frames/s: {ratios} (target 5x)")
    if differs:
        raise SightgateError("Outcomes differ from the CPU's. Serve this model with SIGHTGATE_DEVICE=cpu.")

"""Commands that make, use and measure a model."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import sightgate
from sightgate.rules.verdict import Risk
from sightgate.training.presets import Preset
from sightgate.training.sources import DEFAULT_BACKBONES, Precision, split_depth
from sightgate_station.commands.options import (
    Backbones,
    BitDepth,
    Data,
    Good,
    Jsonl,
    Manifest,
    ModelFolder,
    NoGood,
    Pattern,
    good_classes,
)

app = typer.Typer()


@app.command()
def train(
    data: Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write.")],
    seed: Annotated[int, Option(min=0, help="The same seed and data give the same model.")] = 0,
    risk: Annotated[Risk, Option(help="standard aims at 5% escapes or fewer; high and assist at 1%.")] = Risk.STANDARD,
    recall: Annotated[float | None, Option(help="Aim to stop this share of defective parts, such as 0.99.")] = None,
    cost_ratio: Annotated[float | None, Option(help="Aim at least cost: one escape, in stopped good parts.")] = None,
    fence: Annotated[bool, Option("--fence", help="Hold parts above the box-plot fence of the uncertainty.")] = False,
    good: Good = None,
    no_good: NoGood = False,
    pattern: Pattern = None,
    manifest: Manifest = None,
    boxes: Annotated[Path | None, Option(help="A CSV file with the columns image, xmin, ymin, xmax, ymax.")] = None,
    regions: Annotated[
        Path | None, Option(help="A file from `sightgate regions`. DATA/regions.json by default.")
    ] = None,
    preset: Annotated[Preset | None, Option(help="The trade of speed for accuracy. balanced by default.")] = None,
    budget_ms: Annotated[
        float | None, Option(help="One core's time for a frame. Picks the most accurate preset that fits here.")
    ] = None,
    backbones: Backbones = None,
    smallest_defect: Annotated[
        float | None, Option(metavar="PIXELS", help="Look closely enough for defects this wide.")
    ] = None,
    input_size: Annotated[int | None, Option(help="Show the networks this many pixels, squared.")] = None,
    bit_depth: BitDepth = None,
    precision: Annotated[Precision, Option(help="auto: int8 where it is safe and faster.")] = Precision.AUTO,
    augment: Annotated[
        list[str] | None, Option(metavar="FAULT", help="Also learn from frames with this fault, such as uneven_light.")
    ] = None,
    declare: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD[=VALUE]", help="Verify the model only for this value, or those in the manifest's column."
        ),
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace a model that is already in MODEL.")] = False,
) -> None:
    """Train a model on folders of photos."""
    from sightgate_station import terminal

    # Unwinding removes the scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    aim = sightgate.Aim(risk=risk, recall=recall, cost_ratio=cost_ratio, fence=fence)
    try:
        model = sightgate.train(
            data,
            out,
            seed=seed,
            aim=aim,
            good=good_classes(good, no_good),
            pattern=pattern,
            manifest=manifest,
            boxes=boxes,
            preset=preset,
            budget_ms=budget_ms,
            backbones=backbones or (),
            regions=regions,
            smallest_defect=smallest_defect,
            input_size=input_size,
            bit_depth=bit_depth,
            precision=precision,
            augment=augment or (),
            declare=declare or (),
            replace=replace,
            progress=terminal.TerminalProgress(),
        )
    except KeyboardInterrupt:
        terminal.say("Cancelled. No model was written.")
        raise typer.Exit(130) from None
    terminal.print_model(model, out)


@app.command()
def inspect(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files or folders.")],
    jsonl: Jsonl = False,
    heatmaps: Annotated[Path | None, Option(metavar="FOLDER", help="Write a heat-map overlay for each image.")] = None,
    pattern: Pattern = None,
    manifest: Manifest = None,
    metadata: Annotated[
        list[str] | None, Option(metavar="FIELD=VALUE", help="What holds for every image, such as camera=left.")
    ] = None,
    bit_depth: BitDepth = None,
) -> None:
    """Pass, reject or hold each image."""
    from sightgate_station.inspect_command import run_inspect

    run_inspect(
        model,
        paths,
        jsonl=jsonl,
        heatmaps=heatmaps,
        pattern=pattern,
        manifest=manifest,
        metadata=metadata or (),
        bit_depth=bit_depth,
    )


@app.command()
def evaluate(
    model: ModelFolder,
    data: Data,
    json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[Path, Option(help="The HTML report to write.")] = Path("sightgate-report.html"),
    before: Annotated[Path | None, Option(metavar="MODEL", help="An earlier model to compare with.")] = None,
    good: Good = None,
    no_good: NoGood = False,
    pattern: Pattern = None,
    manifest: Manifest = None,
    bit_depth: BitDepth = None,
) -> None:
    """Measure a model on labelled photos: DATA/test where there is one."""
    from sightgate_station import terminal

    evaluation = sightgate.evaluate(
        model,
        data,
        report=report,
        before=before,
        good=good_classes(good, no_good),
        pattern=pattern,
        manifest=manifest,
        bit_depth=bit_depth,
        progress=terminal.TerminalProgress(),
    )
    for warning in evaluation.warnings:
        terminal.say(warning, "yellow")
    if json:
        terminal.print_json(evaluation.as_json())
    else:
        terminal.print_evaluation(evaluation)
    terminal.say(f"Wrote {report}")


@app.command("backbones")
def save_backbones(
    folder: Path,
    presets: Annotated[list[Preset] | None, Option("--preset", help="This preset's backbones. Repeat it.")] = None,
    backbones: Backbones = None,
) -> None:
    """Download backbones into FOLDER, for `train --backbone FOLDER` on a machine with no network."""
    from sightgate.training.export import save_backbone

    sources = [*(name for preset in presets or () for name in preset.backbones), *(backbones or ())]
    for name in dict.fromkeys(split_depth(source)[0] for source in sources or DEFAULT_BACKBONES):
        save_backbone(name, folder / Path(name).name)
        typer.echo(folder / Path(name).name)

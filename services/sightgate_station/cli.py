"""The `sightgate` command. Each command imports what it needs, so that `--help` is quick."""

import io
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import sightgate
from sightgate.errors import SightgateError
from sightgate.rules.verdict import Outcome, Risk
from sightgate.training.sources import DEFAULT_BACKBONES, Precision

app = typer.Typer(
    help="Visual inspection that passes or rejects a part alone only where it has measured that it may.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


_EXTRAS = dict.fromkeys(("torch", "timm", "onnx", "onnxscript"), "train")
_EXTRAS |= dict.fromkeys(("aiokafka", "faststream", "minio", "psycopg", "pydantic_settings", "tritonclient"), "plant")

ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote.")]
Data = Annotated[Path, Argument(metavar="DATA", help="Class folders, or train/ [valid/] [test/] of class folders.")]
Good = Annotated[list[str] | None, Option(metavar="NAME", help="A class of good parts. Repeat it for several.")]
NoGood = Annotated[bool, Option("--no-good", help="Every class is a defect.")]
Pattern = Annotated[str | None, Option(help="How file names give the part and view, such as '{part}_{view}'.")]
Manifest = Annotated[Path | None, Option(help="A CSV file with the columns path and part, and view, label or split.")]
BitDepth = Annotated[int | None, Option(help="How many bits of a 16-bit file the camera fills, such as 12.")]
Backbones = Annotated[
    list[str] | None, Option("--backbone", help="A timm model, or a folder that `backbones` wrote. Repeat it.")
]
Jsonl = Annotated[bool, Option("--jsonl", help="Print one JSON object a line.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")]


@app.command()
def demo(
    folder: Annotated[Path, Option(help="Where the demo keeps its files.")] = Path("sightgate-demo"),
    parts: Annotated[int, Option(min=0, help="Parts to run down the line. 0 runs until stopped.")] = 80,
    rate: Annotated[float, Option(min=0.01, help="Parts a second.")] = 8,
    port: Port = 0,
    backbones: Backbones = None,
) -> None:
    """Simulate a line, train on it, and watch the decisions."""
    from sightgate_station.demo import run_demo

    run_demo(folder, parts=parts, rate=rate, port=port, backbones=backbones or ())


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
    backbones: Backbones = None,
    input_size: Annotated[int | None, Option(help="Show the networks this many pixels, squared.")] = None,
    bit_depth: BitDepth = None,
    precision: Annotated[Precision, Option(help="auto: int8 where it is safe and faster.")] = Precision.AUTO,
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
            good=_good_classes(good, no_good),
            pattern=pattern,
            manifest=manifest,
            boxes=boxes,
            backbones=backbones or (),
            input_size=input_size,
            bit_depth=bit_depth,
            precision=precision,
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
    bit_depth: BitDepth = None,
) -> None:
    """Pass, reject or hold each image."""
    from sightgate_station.inspect_command import run_inspect

    run_inspect(model, paths, jsonl=jsonl, heatmaps=heatmaps, pattern=pattern, manifest=manifest, bit_depth=bit_depth)


@app.command()
def evaluate(
    model: ModelFolder,
    data: Data,
    json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[Path, Option(help="The HTML report to write.")] = Path("sightgate-report.html"),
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
        good=_good_classes(good, no_good),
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


@app.command()
def serve(
    services: Annotated[list[str] | None, Argument(metavar="[SERVICE]...", help="All of them by default.")] = None,
    model: Annotated[Path | None, Option(help="Run one line, named 'main', with this model.")] = None,
    watch: Annotated[Path | None, Option(metavar="FOLDER", help="With --model: inspect files that appear.")] = None,
    recipes: Annotated[list[Path] | None, Option("--recipe", help="A line's YAML settings. Repeat it.")] = None,
    state: Annotated[Path, Option(help="Where the ledger and the frames are kept.")] = Path("sightgate-state"),
    host: Annotated[str, Option(help="There is no login, so open it only to a trusted network.")] = "127.0.0.1",
    port: Port = 8420,
    keep_passed: Annotated[float | None, Option(metavar="DAYS", min=1, help="Then delete passed frames.")] = None,
    keep_rejected: Annotated[float | None, Option(metavar="DAYS", min=1, help="Then delete rejected frames.")] = None,
    jsonl: Jsonl = False,
) -> None:
    """Take frames from folders and over HTTP, and decide each part.

    With SIGHTGATE_KAFKA_SERVERS set, run the named services as part of a plant.
    """
    from sightgate.recipe import Recipe, read_recipe
    from sightgate_station.serve import run_serve

    if (model and recipes) or (watch and not model):
        raise SightgateError("Give either --model MODEL [--watch FOLDER] or --recipe FILE.")
    lines = [Recipe(line="main", model=str(model), watch=watch)] if model else list(map(read_recipe, recipes or ()))
    stated = {Outcome.PASS: keep_passed, Outcome.REJECT: keep_rejected}
    keep_days = {outcome: days for outcome, days in stated.items() if days}
    run_serve(lines, services or (), state=state, host=host, port=port, jsonl=jsonl, keep_days=keep_days)


@app.command()
def setup(
    partitions: Annotated[int, Option(min=1, help="Of each new topic: the most replicas a service can use.")] = 12,
    replicas: Annotated[
        int | None, Option(min=1, help="Of each new topic. Three, or as many as there are brokers.")
    ] = None,
) -> None:
    """Create a plant's topics and bucket, and migrate its ledger."""
    from sightgate_station.plant_commands import run_setup

    run_setup(partitions, replicas)


@app.command()
def dead_letters(replay: Annotated[bool, Option("--replay", help="Send them to their topics again.")] = False) -> None:
    """List the events that a plant's services gave up on."""
    import asyncio

    from sightgate_station.plant_commands import run_dead_letters

    asyncio.run(run_dead_letters(replay=replay))


@app.command("backbones")
def save_backbones(folder: Path, backbones: Backbones = None) -> None:
    """Download backbones into FOLDER, for `train --backbone FOLDER` on a machine with no network."""
    from sightgate.training.export import save_backbone

    for name in backbones or DEFAULT_BACKBONES:
        save_backbone(name, folder / Path(name).name)
        typer.echo(folder / Path(name).name)


def _good_classes(good: list[str] | None, no_good: bool) -> list[str] | None:
    if good and no_good:
        raise SightgateError("Give --good or --no-good, not both.")
    return [] if no_good else good or None


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not end a batch
    try:
        app(prog_name="sightgate")
    except SightgateError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get(error.name or "")):
            raise
        _fail(f"This needs the '{extra}' extra. In Sightgate's source folder, run: pip install '.[{extra}]'")


def _fail(message: str) -> None:
    from sightgate_station import terminal

    terminal.say(f"Error: {message}", "red")
    sys.exit(1)

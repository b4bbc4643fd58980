"""Commands that explain a model's answers."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightgate_station.commands.options import (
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

Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="NAME",
        help="heat-map, grad-cam, saliency, guided-backprop, integrated-gradients, lime, shap, feature-maps or "
        "attention. Repeat it. The default is all that apply.",
    ),
]


@app.command()
def explain(
    model: ModelFolder,
    image: Annotated[Path, Argument(metavar="IMAGE")],
    methods: Methods = None,
    out: Annotated[Path, Option(help="Each run makes a new folder in here.")] = Path("sightgate-explanations"),
    view: Annotated[str | None, Option(help="The image's view, for a model with several.")] = None,
    jsonl: Jsonl = False,
    bit_depth: BitDepth = None,
) -> None:
    """Show where in one image the model's answer comes from."""
    from sightgate_station.explain_command import run_explain

    run_explain(model, image, methods or [], out=out, view=view, jsonl=jsonl, bit_depth=bit_depth)


@app.command()
def rank_explanations(
    model: ModelFolder,
    data: Data,
    methods: Methods = None,
    images: Annotated[int, Option(min=1, help="How many defective images to explain, at most.")] = 30,
    boxes: Annotated[Path | None, Option(help="A CSV file with the columns image, xmin, ymin, xmax, ymax.")] = None,
    json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[Path, Option(help="The HTML report to write.")] = Path("sightgate-explanations.html"),
    good: Good = None,
    no_good: NoGood = False,
    pattern: Pattern = None,
    manifest: Manifest = None,
    bit_depth: BitDepth = None,
) -> None:
    """Rank the explanation methods on labelled photos: DATA/test where there is one."""
    from sightgate.attribution.ranking import rank_methods
    from sightgate.attribution.report import write_report
    from sightgate.runtime.model import load
    from sightgate_station import terminal
    from sightgate_station.explain_command import print_ranking

    ranking = rank_methods(
        load(model),
        data,
        methods=methods or (),
        images=images,
        good=good_classes(good, no_good),
        pattern=pattern,
        manifest=manifest,
        boxes=boxes,
        bit_depth=bit_depth,
        progress=terminal.TerminalProgress(),
    )
    for warning in ranking.warnings:
        terminal.say(warning, "yellow")
    if json:
        terminal.print_json(ranking.as_json())
    else:
        print_ranking(ranking)
    write_report(ranking, report)
    terminal.say(f"Wrote {report}")

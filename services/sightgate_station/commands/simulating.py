"""The command that stands in for a camera."""

import itertools
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def simulate(
    folder: Annotated[Path, Argument(help="A line's watched folder.")],
    parts: Annotated[int, Option(min=1)] = 100,
    rate: Annotated[float, Option(min=0.01, help="Parts a second.")] = 10,
    defects: Annotated[float, Option(min=0, max=1, help="The share of parts with a defect.")] = 0.3,
    faults: Annotated[float, Option(min=0, max=1, help="The share that is badly lit or blurred.")] = 0,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same parts. New ones by default.")] = None,
) -> None:
    """Write pictures of simulated flanges, as a camera would. Each file's name tells what is wrong with it."""
    from sightgate.imaging.files import write_whole
    from sightgate.rules.verdict import GOOD
    from sightgate.simulator.line import run_line

    seed = time.time_ns() // 10**6 if seed is None else seed
    folder.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    for number, part in enumerate(itertools.islice(run_line(seed, defect_rate=defects, fault_rate=faults), parts)):
        time.sleep(max(0, started + number / rate - time.monotonic()))
        name = "-".join(filter(None, (str(seed), part.name, part.defect or GOOD, part.fault)))
        write_whole(folder / f"{name}.png", part.png)

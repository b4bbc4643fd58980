"""The `sightgate` command."""

import io
import sys

import typer

from sightgate.errors import SightgateError
from sightgate_station.commands import (
    access,
    evidence,
    explaining,
    gpu,
    learning,
    models,
    monitoring,
    record,
    regions,
    retraining,
    running,
    simulating,
)

app = typer.Typer(
    help="Visual inspection that passes or rejects a part alone only where it has measured that it may.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_DAILY = (running, simulating, models, regions, retraining, learning, explaining, monitoring)
for commands in (*_DAILY, record, evidence, access, gpu):
    app.add_typer(commands.app)

_EXTRAS = dict.fromkeys(("captum", "torch", "timm", "onnx", "onnxscript"), "train")
_EXTRAS |= dict.fromkeys(("aiokafka", "faststream", "minio", "psycopg", "tritonclient"), "plant")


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

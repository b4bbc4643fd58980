"""Commands that look back at how lines have run."""

import typer

app = typer.Typer()

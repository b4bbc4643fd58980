"""Commands that explain a model's answers."""

import typer

app = typer.Typer()

"""Commands that manage people and tokens. They work on the ledger itself, beside a running station or plant."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from sightgate.rules.access import Role
from sightgate_station.commands.options import DEFAULT_STATE, State

if TYPE_CHECKING:
    from sightgate_review.accounts import Registry

app = typer.Typer()
user = typer.Typer(help="Manage people's accounts.", no_args_is_help=True)
token = typer.Typer(help="Manage the tokens of cameras and machines.", no_args_is_help=True)
app.add_typer(user, name="user")
app.add_typer(token, name="token")

Url = Annotated[str, Option(help="Where people reach the review station.")]
_DEFAULT_URL = "http://127.0.0.1:8420"


@contextlib.contextmanager
def _registry(state: Path) -> Iterator[Registry]:
    from sightgate_review.accounts import registry
    from sightgate_station.backends import existing_backend

    with existing_backend(state) as backend, registry(backend.database) as changes:
        yield changes


def _print_listing(state: Path, kind: str) -> None:
    from sightgate_review.accounts import listing
    from sightgate_station import terminal
    from sightgate_station.backends import existing_backend

    with existing_backend(state) as backend:
        for row in listing(backend.database)[kind]:
            terminal.print_json(row)


@user.command("add")
def add_user(
    name: str,
    role: Annotated[Role, Option(metavar="viewer|reviewer|engineer|admin")],
    state: State = DEFAULT_STATE,
    url: Url = _DEFAULT_URL,
) -> None:
    """Add an account, and print a link that signs in once."""
    with _registry(state) as changes:
        changes.add(name, role)
    link(name, state, url)


@user.command()
def link(name: str, state: State = DEFAULT_STATE, url: Url = _DEFAULT_URL) -> None:
    """End a person's password and sessions, and print a link that signs in once."""
    with _registry(state) as changes:
        path = changes.link(name)
    typer.echo(url.rstrip("/") + path)


@user.command()
def change(
    name: str,
    role: Annotated[Role | None, Option(metavar="viewer|reviewer|engineer|admin")] = None,
    disable: Annotated[bool | None, Option("--disable/--enable")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Change a person's role, or disable their account. The record keeps their name."""
    with _registry(state) as changes:
        changes.change(name, role, disable)


@user.command("list")
def list_users(state: State = DEFAULT_STATE) -> None:
    """Print every account as a line of JSON."""
    _print_listing(state, "accounts")


@token.command("add")
def add_token(
    name: str,
    role: Annotated[
        Role,
        Option(
            metavar="camera|viewer", help="A camera sends frames and reads their decisions. A viewer reads everything."
        ),
    ] = Role.CAMERA,
    line: Annotated[str | None, Option(help="Limit a camera to this line.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Print a new token. It is not shown again."""
    with _registry(state) as changes:
        secret = changes.add_token(name, role, line)
    typer.echo(secret)


@token.command()
def revoke(name: str, state: State = DEFAULT_STATE) -> None:
    """The token stops working at once."""
    with _registry(state) as changes:
        changes.revoke_token(name)


@token.command("list")
def list_tokens(state: State = DEFAULT_STATE) -> None:
    """Print every token's name, role and line as a line of JSON."""
    _print_listing(state, "tokens")

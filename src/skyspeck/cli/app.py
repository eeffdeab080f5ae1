"""Gathers the commands, and turns a user's mistake into a short message."""

import logging
import sys
from importlib import import_module

import typer

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log

COMMANDS: tuple[str, ...] = (
    "detect",
    "track",
    "demo",
    "train",
    "eval",
    "export",
    "prune",
    "import",
    "bench",
    "archs",
    "check",
    "convert",
    "synth",
    "study",
)
"""Each is a module of this package with a function named `command`."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command(name)(import_module(f"skyspeck.cli.{name}").command)


@app.callback()
def overview() -> None:
    """Find tiny objects in drone work: people and vehicles from above, drones in the sky."""


class _Stderr(logging.Handler):
    """Looks stderr up for each message, since a progress bar redirects it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
    log.handlers = [_Stderr()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="skyspeck")
    except SkyspeckError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {where}{error.strerror or error}")

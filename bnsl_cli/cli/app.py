"""The entry point. Each command imports its heavy libraries only when it runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from bnsl_cli.cli.compare import compare
from bnsl_cli.cli.effect import effect
from bnsl_cli.cli.errors import exit_on_error, print_compile_notice
from bnsl_cli.cli.help import TypelessHelpCommand, TypelessHelpGroup
from bnsl_cli.cli.init import init
from bnsl_cli.cli.learn import learn
from bnsl_cli.cli.listing import algorithms, networks
from bnsl_cli.cli.predict import predict
from bnsl_cli.cli.progress import show_steps
from bnsl_cli.cli.query import query
from bnsl_cli.cli.report import report
from bnsl_cli.cli.run import run
from bnsl_cli.cli.sample import sample
from bnsl_cli.cpu import SINGLE_THREAD_ENVIRONMENT
from bnsl_cli.notices import compile_callbacks
from bnsl_cli.shell import decode_argument
from bnsl_cli.version import __version__

app = typer.Typer(cls=TypelessHelpGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"bnsl {__version__}")
        raise typer.Exit


@app.callback()
def bnsl(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn the structure of Bayesian networks, and benchmark the algorithms that do."""


for command in (learn, effect, query, predict, sample, compare, init, run, report, algorithms, networks):
    app.command(cls=TypelessHelpCommand)(command)


def main() -> None:
    # Importing numba makes many objects and no garbage, and the default threshold wastes 0.25 s on them.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.update(SINGLE_THREAD_ENVIRONMENT | dict(os.environ))
    # Windows encodes redirected output in the ANSI code page, which lacks most Unicode characters.
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    compile_callbacks.append(print_compile_notice)
    with exit_on_error(), show_steps():
        # On Windows, Typer would expand the * of --missing "*" as a glob pattern.
        app(args=list(map(decode_argument, sys.argv[1:])), windows_expand_args=False)

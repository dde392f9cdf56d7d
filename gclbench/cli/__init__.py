"""The command line. Each command is a module here, imported only when it is called."""

import argparse
import gc
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from types import ModuleType

from gclbench.cli.arguments import COMMANDS, build_parser
from gclbench.cli.output import Output
from gclbench.errors import RunFailed, UserError, match_name


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 for success, 1 for a failed run, 2 for a user's mistake."""
    try:
        arguments = _parse(list(sys.argv[1:] if argv is None else argv))
        output = Output(sys.stdout, arguments.json)
        # Whatever a plugin or a library prints must not land among the results.
        with redirect_stdout(sys.stderr):
            load = _import_for_good if argv is None else import_module
            load(f"gclbench.cli.{arguments.module}").main(arguments, output)
        return int(output.has_failures)
    except (UserError, RunFailed, OSError) as error:
        print(f"gclbench: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from the last save.", file=sys.stderr)
        return 130


def _import_for_good(name: str) -> ModuleType:
    """Keep the garbage collector away from PyTorch's objects, which live as long as the process.

    It would search them many times while they are imported, and once more at exit. Later imports
    must stay within its reach: Triton prints pages of warnings if it is not collected at exit.
    """
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _parse(words: list[str]) -> argparse.Namespace:
    parser, commands = build_parser()
    position = next((i for i, word in enumerate(words) if not word.startswith("-")), None)
    if position is None:
        parser.parse_args(words)
        parser.print_help()
        parser.exit()
    name = match_name("command", words.pop(position), COMMANDS)
    # Flags may stand anywhere among the keys.
    return commands[name].parse_intermixed_args(words)

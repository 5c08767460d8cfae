"""The `scsemigcn` command."""

import sys
from collections.abc import Sequence
from io import TextIOWrapper

from ._cli.options import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    options = parser().parse_args(argv)
    if isinstance(sys.stdout, TextIOWrapper):
        # Labels may be in any script, whatever the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported late, because scanpy and torch take seconds and `--help` needs neither.
        from ._cli.commands import run

        run(options)
    except KeyboardInterrupt:
        print("scsemigcn: interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        if options.debug:
            raise
        print(f"scsemigcn: error: {_message(error)}", file=sys.stderr)
        return 1
    return 0


def _message(error: Exception) -> str:
    if isinstance(error, KeyError) and error.args:
        # `str` would put it in quotes.
        return str(error.args[0])
    if isinstance(error, ValueError | TypeError | OSError | MemoryError | FloatingPointError) and str(error):
        return str(error)
    return f"{error!r}. --debug shows where it happened."

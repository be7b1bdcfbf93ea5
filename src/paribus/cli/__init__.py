"""The `paribus` command. Only click loads before a command runs, so that `--help` is instant."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from paribus.cli.commands import paribus
from paribus.cli.messages import describe, note, say

FAILED, MISUSED, INTERRUPTED = 1, 2, 130
_GRACE_SECONDS = 0.7


def main() -> NoReturn:
    """The console script."""
    interrupted = threading.Event()

    def interrupt(*_: Any) -> None:
        # Native code may swallow the exception, and threads may be busy: leave soon whatever they do.
        interrupted.set()
        threading.Timer(_GRACE_SECONDS, os._exit, [INTERRUPTED]).start()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    # The libraries load a million objects that live to the end: searching them for garbage is wasted.
    gc.set_threshold(200_000)
    _reserve_stdout()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(INTERRUPTED if interrupted.is_set() else status)


def _reserve_stdout() -> None:
    """Native libraries print to descriptor 1. Make that standard error, and keep the real one for results."""
    if sys.stdout is not None and sys.stderr is not None:
        results = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
        os.dup2(2, 1)
        sys.stdout = results


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            # A model without names is given its columns in order, in a frame that has them.
            warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
            return paribus.main(list(arguments), "paribus", standalone_mode=False) or 0
    except (click.Abort, KeyboardInterrupt):
        say("Interrupted.")
        return INTERRUPTED
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return MISUSED
    except click.UsageError as error:
        say(f"Error: {error.format_message()}")
        return MISUSED
    except Exception as error:  # a model's own code can raise anything
        if os.environ.get("PARIBUS_TRACEBACK"):
            raise
        say(f"Error: {describe(error)}")
        return FAILED

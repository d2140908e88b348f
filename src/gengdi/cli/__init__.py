"""The `gengdi` command: flags, progress bars and exit codes."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from gengdi.cli import console
from gengdi.cli.commands import app
from gengdi.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console's code page may lack a character
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError:
        return BAD_INPUT
    except InputError as error:
        console.problems(error.problems)
        return BAD_INPUT
    except (OSError, MemoryError) as error:
        console.problems([f"{str(error) or 'out of memory'}. Earlier results are unchanged"])
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def start() -> None:
    gc.set_threshold(200_000)  # or imports spend a tenth of their time looking for garbage
    status = main()
    gc.freeze()
    if status == INTERRUPTED:  # at once: an ordinary exit would wait for the jobs still running
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)

"""Work in a process of its own, which can be cancelled, and whose crash spares the server."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from gengdi.core import InputError, Message, Text, progress
from gengdi.core.errors import machine_failure

State = Literal["running", "done", "refused", "crashed", "cancelled"]


@dataclass
class Task:
    """A piece of a job that has announced itself to `core.progress`."""

    label: Text
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _work(pipe: Any, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server gets Ctrl-C too, and ends its jobs.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    lock, numbers = threading.Lock(), count()

    def send(*event: Any) -> None:
        with lock:
            pipe.send(event)

    @contextmanager
    def listener(label: Text, total: int | None) -> Iterator[progress.Advance]:
        send("begin", number := next(numbers), label, total)
        yield lambda: send("advance", number)
        send("end", number)

    try:
        with progress.listening(listener):
            send("done", function(*arguments))
    except InputError as error:
        send("refused", error.messages)
    except Exception as error:
        cause = machine_failure(error) or Message("app.job_failed", cause=repr(error))
        send("crashed", [cause], traceback.format_exc())


class Job:
    """Starts `function(*arguments)`. The function, its arguments and its result are pickled."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.state: State = "running"
        self.result: Any = None
        self.problems: list[Message] = []
        """Why it was refused, or crashed."""
        self.traceback = ""
        self.tasks: dict[int, Task] = {}
        self.started, self._is_cancelled = time.monotonic(), False
        # A forked process would inherit the server's threads, and Windows cannot fork.
        context = multiprocessing.get_context("spawn")
        self._pipe, end = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(end, function, arguments))
        self._process.start()
        end.close()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        state: State | None = None
        with suppress(EOFError, OSError), self._pipe:
            while not state:
                match self._pipe.recv():
                    case "begin", number, label, total:
                        self.tasks = self.tasks | {number: Task(label, total)}
                    case "advance", number:
                        self.tasks[number].done += 1
                    case "end", number:
                        self.tasks[number].ended = time.monotonic()
                    case "done", result:
                        self.result, state = result, "done"
                    case "refused", problems:
                        self.problems, state = list(problems), "refused"
                    case "crashed", problems, details:
                        self.problems, self.traceback, state = problems, details, "crashed"
        if state:
            self.state = state
        self._process.join()
        if not state and not self._is_cancelled:
            self.problems = [Message("app.job_died", code=self._process.exitcode)]
        self.state = state or ("cancelled" if self._is_cancelled else "crashed")

    @property
    def is_running(self) -> bool:
        return self.state == "running"

    def cancel(self) -> None:
        """A results folder takes no harm, as its files are swapped in whole or not at all."""
        self._is_cancelled = True
        self._process.kill()

    async def finished(self) -> "Job":
        while self.is_running:
            await asyncio.sleep(0.05)
        return self

"""Work in a process of its own, which can be cancelled, and whose crash spares the server."""

import asyncio
import gc
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal, NoReturn

from gengdi.core import InputError, Message, Text, progress
from gengdi.core.errors import machine_failure

State = Literal["running", "done", "refused", "crashed", "cancelled"]

_send: ContextVar[Callable[..., None]] = ContextVar("send", default=lambda *event: None)


@dataclass
class Task:
    """A piece of a job that has announced itself to `core.progress`."""

    label: Text
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def set_status(status: Any) -> None:
    """Called within a job, it sets that job's `status` in the server."""
    _send.get()("status", status)


def _exit_without_server(temporary: Path) -> NoReturn:
    shutil.rmtree(temporary, ignore_errors=True)
    os._exit(1)


def _exit_with_server(temporary: Path) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    _exit_without_server(temporary)


def _work(pipe: Any, temporary: Path, function: Callable[..., Any], arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server gets Ctrl-C too, and ends its jobs.
    threading.Thread(target=_exit_with_server, args=[temporary], daemon=True).start()
    gc.set_threshold(200_000)  # Garbage collection would take a tenth of the imports' time.
    lock, numbers = threading.Lock(), count()

    def send(*event: Any) -> None:
        try:
            with lock:
                pipe.send(event)
        except OSError:
            _exit_without_server(temporary)

    @contextmanager
    def listener(label: Text, total: int | None) -> Iterator[progress.Advance]:
        send("begin", number := next(numbers), label, total)
        try:
            yield lambda: send("advance", number)
        finally:
            send("end", number)

    _send.set(send)
    try:
        temporary.mkdir(0o700)
        tempfile.tempdir = str(temporary)
        with progress.listening(listener):
            send("done", function(*arguments))
    except InputError as error:
        send("refused", error.messages)
    except Exception as error:
        cause = machine_failure(error) or Message("app.job_failed", cause=repr(error))
        send("crashed", [cause], traceback.format_exc())
    gc.freeze()  # The process then exits sooner.


@contextmanager
def _ignoring_interrupt() -> Iterator[None]:
    """A process inherits this, and so prints no traceback if Ctrl-C comes while it starts."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class Job:
    """Starts `function(*arguments)`. The function, its arguments and its result are pickled.

    If its process is killed, the server calls `clean_up` before the job counts as ended.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        clean_up: Callable[[], None] = lambda: None,
    ) -> None:
        self.state: State = "running"
        self.result: Any = None
        self.status: Any = None
        self.problems: list[Message] = []
        """Why it was refused, or crashed."""
        self.traceback = ""
        self.tasks: dict[int, Task] = {}
        """The tasks that are running, the outermost first."""
        self.started, self.began_at = time.monotonic(), time.time()
        self.ended: float | None = None
        self.is_cancelled, self._clean_up = False, clean_up
        # A killed process cannot remove its temporary files, so they are kept in one place.
        self._temporary = Path(tempfile.gettempdir(), f"gengdi-{os.urandom(6).hex()}")
        # A forked process would inherit the server's threads, and Windows cannot fork.
        context = multiprocessing.get_context("spawn")
        self._pipe, end = context.Pipe(duplex=False)
        work = end, self._temporary, function, arguments
        self._process = context.Process(target=_work, args=work)
        with _ignoring_interrupt(), end:
            self._process.start()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def _listen(self) -> State:
        while True:
            match self._pipe.recv():
                case "begin", number, label, total:
                    self.tasks = self.tasks | {number: Task(label, total)}
                case "advance", number if number in self.tasks:
                    self.tasks[number].done += 1
                case "end", number:
                    self.tasks[number].ended = time.monotonic()
                    self.tasks = {n: task for n, task in self.tasks.items() if n != number}
                case "status", status:
                    self.status = status
                case "done", result:
                    self.result = result
                    return "done"
                case "refused", problems:
                    self.problems = list(problems)
                    return "refused"
                case "crashed", problems, details:
                    self.problems, self.traceback = problems, details
                    return "crashed"

    def _follow(self) -> None:
        try:
            with self._pipe:
                self._end(self._listen())
        except (EOFError, OSError):
            pass
        except Exception as error:  # Its result cannot be unpickled.
            self.problems = [Message("app.job_failed", cause=repr(error))]
            self.traceback = traceback.format_exc()
        self._process.join()
        shutil.rmtree(self._temporary, ignore_errors=True)
        if not self.is_running:
            return
        if not (self.is_cancelled or self.problems):
            self.problems = [Message("app.job_died", code=self._process.exitcode)]
        try:
            self._clean_up()
        except InputError as error:
            self.problems += error.messages
        finally:
            self._end("cancelled" if self.is_cancelled else "crashed")

    def _end(self, state: State) -> None:
        self.ended, self.state = time.monotonic(), state

    @property
    def is_running(self) -> bool:
        return self.state == "running"

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.started

    def cancel(self) -> None:
        self.is_cancelled = True
        with suppress(OSError):  # On Windows, a process that is exiting denies this.
            self._process.kill()

    def wait(self) -> None:
        """Blocks until its process is gone and has been cleaned up after."""
        self._follower.join()

    async def finished(self) -> "Job":
        while self.is_running:
            await asyncio.sleep(0.05)
        return self

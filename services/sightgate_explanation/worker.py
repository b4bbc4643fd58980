"""Runs methods in a process of their own: on one thread, at low priority, and apart from the line's memory."""

import asyncio
import contextlib
import os
import pickle
import sys
from dataclasses import dataclass

from sightgate.attribution.explain import explain
from sightgate.attribution.methods import Explanation
from sightgate.attribution.subject import Subject
from sightgate.errors import SightgateError
from sightgate.parallel import one_thread_per_frame
from sightgate.runtime.framing import Framed
from sightgate.runtime.model import Model
from sightgate.runtime.package import Package

LONGEST_SECONDS = 600.0
_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Job:
    package: Package
    view: str
    framed: Framed
    method: str


class Worker:
    """The process starts on first use and stays, because importing torch takes seconds."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def run(self, job: Job) -> Explanation:
        try:
            return await asyncio.wait_for(self._ask(job), LONGEST_SECONDS)
        except TimeoutError:
            error = f"The method took more than {LONGEST_SECONDS:g} seconds. Ask again when the host is less busy."
        except OSError, asyncio.IncompleteReadError:
            error = "The process that runs methods failed or ran out of memory. See the service's log."
        await self.stop()
        return Explanation(error=error)

    async def stop(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _ask(self, job: Job) -> Explanation:
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                # -P keeps files in the working folder from standing in for modules.
                *(sys.executable, "-P", "-c", f"import {__name__}; {__name__}.answer_jobs()"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the service, which then ends this process
            )
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs is not None
        assert answers is not None
        jobs.write(pickle.dumps(job))
        await jobs.drain()
        answer: Explanation = pickle.loads(
            await answers.readexactly(int.from_bytes(await answers.readexactly(_LENGTH_BYTES)))
        )
        return answer


def answer_jobs() -> None:
    """The process itself. It ends with its input, so it does not outlive a service that is killed."""
    if os.name == "posix":
        os.nice(10)
    one_thread_per_frame()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            answer = pickle.dumps(_answer(pickle.load(sys.stdin.buffer)))
            answers.write(len(answer).to_bytes(_LENGTH_BYTES) + answer)
            answers.flush()


def _answer(job: Job) -> Explanation:
    try:
        subject = Subject.of_framed(Model(job.package), job.view, job.framed)
        found = explain(subject, job.method)
        return found if found.heat is None else Explanation(heat=subject.over_frame(found.heat))
    except SightgateError as error:
        return Explanation(error=str(error))
    except ModuleNotFoundError as error:
        return Explanation(
            error=f"This method needs {error.name}, which the explanation service's host lacks. Install Sightgate's "
            "'train' extra there. Heat maps work without it."
        )

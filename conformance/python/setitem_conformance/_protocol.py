"""The subject's end of the protocol."""

from __future__ import annotations

import json
import mmap
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np

from ._case import Case, Crashed, Json, Refused, Unsupported

PROTOCOL = 1
# The exit status of a fork that has answered, and asks for a new one.
ANSWERED = 75
# A longer reproducer is mostly data, which the case file holds better.
LONGEST_REPRODUCER = 20_000


@dataclass(frozen=True)
class Subject:
    name: str
    dtypes: Sequence[str]
    max_rank: int
    features: Sequence[str]
    #: Carries a case out, and gives its outputs.
    run: Callable[[Case], list[Json]]
    #: The lines of a program that does the same. The last prints the result, and the one before it computes that.
    reproduce: Callable[[Case], list[str]] | None = None
    skips: Sequence[str] = ()
    #: The one form that it takes, if it is a kernel for `cache[slots] = rows`.
    scatter: Json | None = None
    #: A process that uses a GPU or threads must not fork.
    may_fork: bool = False
    #: Whether each case gets a fork of its own, so that none is blamed for memory that another has damaged.
    isolates: bool = False


def take_standard_output() -> TextIO:
    """Gives it for replies alone. What a library prints, also from C++ or on import, goes to standard error."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return replies


def _memory(case: Case) -> Json:
    repeat = case.request.get("repeat", 1)
    if repeat == 1:
        return {"memory": case.memory.tobytes().hex()}
    runs: list[list[Any]] = []
    for pair in map(np.ndarray.tobytes, case.memory.reshape(repeat // 2, -1)):
        if runs and runs[-1][0] == pair:
            runs[-1][1] += 1
        else:
            runs.append([pair, 1])
    return {"runs": [[pair.hex(), count] for pair, count in runs]}


def _reply(subject: Subject, request: Json) -> Json:
    if subject.reproduce and "reproduce" in request:
        *lines, call, show = subject.reproduce(Case(request["reproduce"]))
        if request["verdict"] == "changed_on_error":
            call, show = f"try:\n    {call}", f"finally:\n    {show}"
        code = "\n".join([*lines, call, show])
        return {"reproducer": code if len(code) <= LONGEST_REPRODUCER else None}
    case = Case(request)
    try:
        return {"outputs": subject.run(case), **_memory(case)}
    except Refused as error:
        return {"error": str(error), **_memory(case)}
    except Unsupported as reason:
        return {"unsupported": str(reason)}
    except Crashed as cause:
        return {"crash": str(cause)}


def _continue_in_forks(current_id: mmap.mmap, send: Callable[[Json], None]) -> None:
    """Returns in a child, and again in a new one after each crash or hang, which spares importing the library anew."""
    while child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == ANSWERED:
            continue
        if status >= 0:
            sys.exit(status)
        hung = -status == signal.SIGALRM
        ending = {"timeout": "no reply in time"} if hung else {"crash": f"it ended with {signal.Signals(-status).name}"}
        send({"id": int.from_bytes(current_id[:], "little"), **ending})


def serve(subject: Subject, replies: TextIO) -> None:
    """Answers requests until standard input ends."""

    def send(message: Json) -> None:
        print(json.dumps(message), file=replies, flush=True)

    warnings.simplefilter("ignore")
    greeting = json.loads(sys.stdin.readline())
    if greeting["protocol"] != PROTOCOL:
        sys.exit(f"this adapter speaks protocol {PROTOCOL}")
    fields = ("name", "dtypes", "max_rank", "features", "skips", "scatter")
    declared = {field: getattr(subject, field) for field in fields}
    send({"protocol": PROTOCOL, **declared, "reproducers": bool(subject.reproduce)})
    current_id = mmap.mmap(-1, 8)
    forks = subject.may_fork and sys.platform == "linux"
    if forks:
        _continue_in_forks(current_id, send)
    for line in sys.stdin:
        request = json.loads(line)
        current_id[:] = request["id"].to_bytes(8, "little")
        if forks and "repeat" not in request:
            signal.setitimer(signal.ITIMER_REAL, 0.9 * greeting["timeout"])
        reply = _reply(subject, request)
        if forks:
            signal.setitimer(signal.ITIMER_REAL, 0)
        send({"id": request["id"], **reply})
        if forks and subject.isolates:
            os._exit(ANSWERED)

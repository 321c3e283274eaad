"""Runs the command on a subject that another Python process serves."""

from __future__ import annotations

import functools
import importlib.metadata
import os
import pickle
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from ._function import Call
from ._protocol import Subject

# Set for the process that runs the function.
IN_WORKER = "SETITEM_CONFORMANCE_WORKER"
# In seconds, for a call that gives neither `count` nor `budget`. The command has the same default.
USUAL_BUDGET = 300


def check(function: Any, adapt: Callable[[Any, Call], Subject], flags: dict[str, Any], options: Sequence[str]) -> None:
    """`adapt` makes a subject of the function, in the other process. A flag that is `None` is left out."""
    __tracebackhide__ = True
    if IN_WORKER in os.environ:
        raise RuntimeError("the suite is started while the function's module is imported; start it in a test")
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.pickle")
        job.write_bytes(pickle.dumps({**_whereabouts(function), "parts": cloudpickle.dumps((function, adapt))}))
        worker = [sys.executable, "-m", f"{__package__}._worker", str(job)]
        flags = {
            "subject-command": subprocess.list2cmdline(worker) if os.name == "nt" else shlex.join(worker),
            "save-failures": Path(folder, "failures.jsonl"),
            **flags,
        }
        given = {option.partition("=")[0] for option in options}
        arguments = [f"--{name}={own}" for name, own in flags.items() if own is not None and f"--{name}" not in given]
        status, report, errors = _execute([_command(), "run", *arguments, *options])
    if status == 1:
        raise AssertionError(report)
    if status != 0:
        raise RuntimeError((report + errors).strip())
    print(report, end="")
    for line in report.splitlines():
        if line.startswith("warning: ") or f"stopped after its budget of {USUAL_BUDGET} s" in line:
            warnings.warn(line.removeprefix("warning: "), stacklevel=3)


def _execute(command: list[str]) -> tuple[int, str, str]:
    """Its exit status, its output and its errors. Lines of progress are passed on as they come."""
    environment, errors = {**os.environ, IN_WORKER: "1"}, ""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, encoding="utf-8", env=environment) as ran:
            try:
                for line in ran.stderr or ():
                    if line.startswith("progress: "):
                        print(line, end="", file=sys.stderr, flush=True)
                    else:
                        errors += line
            except BaseException:
                # A test runner's timeout would otherwise wait for the run to end.
                ran.kill()
                raise
        output.seek(0)
        return ran.returncode, output.read(), errors


def _whereabouts(function: object) -> dict[str, Any]:
    """What another process needs to import a function's module. A script is not run again."""
    inner = function.func if isinstance(function, functools.partial) else function
    module = getattr(inner, "__module__", None) or "__main__"
    file = None if module == "__main__" else getattr(sys.modules.get(module), "__file__", None)
    name = getattr(inner, "__qualname__", type(inner).__name__)
    is_importable = file and getattr(sys.modules[module], name, None) is function
    call = Call(name, [f"from {module} import {name}"] if is_importable else [])
    return {"path": sys.path, "module": module, "file": file, "call": call}


def _command() -> str:
    """The program that was installed with this package, unless `SETITEM_CONFORMANCE` names another."""
    if chosen := os.environ.get("SETITEM_CONFORMANCE"):
        return chosen
    files = importlib.metadata.files("setitem-conformance") or []
    return next(str(file.locate()) for file in files if file.stem == "setitem-conformance")

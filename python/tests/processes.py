"""Runs a function of a test in a process of its own, so that a crash, a hang or a limit is the test's and not pytest's."""

from __future__ import annotations

import inspect
import os
import subprocess
import sys
import textwrap
from collections.abc import Callable

PRELUDE = "import numpy as np, pytest, setitem\nfrom setitem import at\n"


def run_alone(function: Callable[..., object], *arguments: object, timeout: float = 300, **environment: str) -> None:
    """It sees only its arguments, which go by `repr`, and the names of `PRELUDE`."""
    program = f"{PRELUDE}{textwrap.dedent(inspect.getsource(function))}\n{function.__name__}(*{arguments!r})"
    command = [sys.executable, "-X", "faulthandler", "-c", program]
    ended = subprocess.run(
        command, check=False, timeout=timeout, capture_output=True, text=True, env=os.environ | environment
    )
    assert ended.returncode == 0, f"exit status {ended.returncode}\n{ended.stderr[-3000:]}"

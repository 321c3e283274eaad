"""The process that the suite starts, and starts again after a crash or a hang."""

from __future__ import annotations

import importlib
import importlib.util
import pickle
import sys
from pathlib import Path

from ._protocol import serve, take_standard_output


def serve_library(name: str, device: str) -> None:
    replies = take_standard_output()
    serve(importlib.import_module(f"{__package__}.libraries.{name}").subject(device), replies)


def _import(name: str, file: str) -> None:
    """A test runner may have loaded the module from a file that `import` does not find."""
    try:
        importlib.import_module(name)
    except ModuleNotFoundError:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def serve_function(path: str) -> None:
    """Serves the function that `_run.check` has left in this file."""
    replies = take_standard_output()
    job = pickle.loads(Path(path).read_bytes())
    sys.path[:] = job["path"]
    # Its module may set the library up when it is imported.
    if job["file"]:
        _import(job["module"], job["file"])
    function, adapt = pickle.loads(job["parts"])
    serve(adapt(function, job["call"]), replies)


if __name__ == "__main__":
    serve_function(sys.argv[1])

"""Runs the suite on built-in Python libraries, and checks what it says of them.

Each run must be green under the library's own file of known differences, and judge at least 90% of its tests. With
`--reproducers` the library also runs with no such file, and each reproducer must then show, by itself, what the
report says. Run it with the interpreter that has the libraries.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]

# Runs a reproducer, and writes the shape and the bytes of what it prints.
HOST = """
import sys, numpy
def show(*tensors):
    for tensor in tensors:
        shape = list(tensor.shape)
        if type(tensor).__module__.startswith("torch"):
            dense = tensor.new_empty(tensor.numel()).copy_(tensor.detach().flatten())
            tensor = dense.view(sys.modules["torch"].uint8)
        print("printed", shape, numpy.asarray(tensor).tobytes().hex(), flush=True)
exec(sys.stdin.read(), {"print": show})
"""


def as_printed(shape: list[int], hex_bytes: str) -> str:
    """What HOST writes of a tensor."""
    return f"{shape} {hex_bytes}"


def x_in(case: Json, field: str) -> str:
    """The shape of x, and its elements in one of a case's buffers."""
    size = {"bfloat16": 2, "float8_e4m3fn": 1, "float8_e5m2": 1}.get(case["dtype"]) or np.dtype(case["dtype"]).itemsize
    if 0 in case["shape"]:
        return as_printed(case["shape"], "")
    strides = [int(stride) * size * (extent > 1) for stride, extent in zip(case["strides"], case["shape"], strict=True)]
    x = np.ndarray(case["shape"], f"V{size}", bytes.fromhex(case[field]), case["offset"] * size, strides)
    return as_printed(case["shape"], x.tobytes().hex())


def reproduces(group: Json) -> bool:
    try:
        ran = subprocess.run(
            [sys.executable, "-c", HOST],
            input=group["listing"],
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return bool(group["kind"] == "timeout")
    case = json.loads(group["case"])
    printed = [line[len("printed ") :] for line in ran.stdout.splitlines() if line.startswith("printed ")]
    match group["kind"]:
        case "wrong_value":
            outputs = [as_printed(output["shape"], output["memory"]) for output in case["expect_outputs"]]
            right = outputs or [x_in(case, "expect_memory")]
            return len(printed) == len(right) and printed != right
        case "wrongly_refused":
            return not printed and group["message"][:40] in " ".join(ran.stderr.split())
        case "wrongly_accepted":
            return bool(printed)
        case "changed_on_error":
            return ran.returncode == 1 and len(printed) == 1 and printed != [x_in(case, "memory")]
        case _:
            return ran.returncode < 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `setitem-conformance run`.")
    parser.add_argument("suite", help="the setitem-conformance program")
    parser.add_argument("libraries", nargs="+")
    parser.add_argument("--reproducers", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="also print the report with the reproducers")
    options, more = parser.parse_known_args()
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "none.toml").touch()

    def run(library: str, known: str) -> tuple[subprocess.CompletedProcess[str], Json]:
        command = [str(Path(options.suite).resolve()), "run", "--subject", library, "--python", sys.executable, *more]
        ran = subprocess.run(
            [*command, known, "--json=r"], cwd=folder.name, capture_output=True, text=True, check=False
        )
        if ran.returncode > 1:
            sys.exit(ran.stderr)
        return ran, json.loads(Path(folder.name, "r").read_text())["reports"][0]

    complaints = []
    for library in options.libraries:
        ran, report = run(library, "--known")
        judged = 1 - report["counts"]["unsupported"] / sum(report["counts"].values())
        met = [entry for entry in report["differences"] if entry["failed"] and entry["may_be_stale"]]
        choices, faults = (len({entry["reason"] for entry in met if entry["fault"] == kind}) for kind in (False, True))
        print(f"{report['subject']}: {judged:.1%} judged, {choices} choices, {faults} faults")
        if ran.returncode or judged < 0.9:
            complaints.append(ran.stdout)
        if options.reproducers:
            ran, report = run(library, "--known=none.toml")
            groups = [group for lead in report["groups"] for group in (lead, *lead.get("also", ()))]
            groups = [group for group in groups if "cause unknown" not in str(group["uses"])]
            silent = [group for group in groups if not reproduces(group)]
            print(f"{report['subject']}: {len(groups)} groups, of which {len(groups) - len(silent)} reproduce")
            print(ran.stdout if options.verbose else ran.stdout.splitlines()[-1])
            complaints += [f"This does not show {group['kind']}:\n{group['listing']}" for group in silent]
        sys.stdout.flush()
    print(*complaints, sep="\n\n", end="")
    return int(bool(complaints))


if __name__ == "__main__":
    sys.exit(main())

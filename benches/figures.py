"""Measures every figure of docs/performance.md, and writes the tables and charts there.

Run it from the repository root, on an idle machine. The full reports stay in target/comparison.
"""

import argparse
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

MANUAL = Path("docs/performance.md")
OUT = Path("target/comparison")
PROGRAM = "target/release/setitem-benches"
# PyTorch's threads then sleep between calls, as setitem's do.
SLEEPING = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}
# glibc then keeps freed memory. Faulting in 200 MB for each contender takes longer than timing it.
REUSING = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33)}


@dataclass
class Part:
    """One run of the benchmark. A part without a title has no lines in the summary."""

    title: str
    workloads: str
    options: str
    libraries: str = ""
    environment: dict[str, str] = field(default_factory=dict)


TENSORS = "numpy torch paddle"
PACED = "--paced --peers ndarray --threads all --rounds 1"
# In about one round in eight, a contender on two threads runs no faster than on one. So short workloads take several.
PARTS = {
    "slices": Part("Slices", "slices", "--rounds 5", TENSORS),
    "paced": Part("Slices, paced", "slices", PACED, TENSORS, SLEEPING),
    "spinning": Part("Paced, PyTorch spinning", "slices", PACED, "numpy torch"),
    "variants": Part("Other shapes", "variants", "--threads all --rounds 5"),
    "sweep": Part("Random layouts", "", "--sweep 100 --count 200 --peers ndarray --threads all --rounds 4"),
    "loops": Part("Arrays, masks, gradients", "loops", "--peers loop --threads one --rounds 5"),
    "arrays": Part("Arrays in models", "arrays", "--no-peers --threads all --rounds 3", "numpy torch"),
    "images": Part("Images", "images", "--no-peers --threads all --rounds 5", "cv2"),
    "permutations": Part("Permutations of 200 MB", "permutations", "--no-peers --threads all --rounds 1", "", REUSING),
    "large": Part("Scaled float8, out of cache", "float8_large", "--no-peers --threads all --rounds 3", "", REUSING),
    "updates": Part("", "updates", "--threads all --rounds 3", "numpy torch"),
    "curve": Part("", "", "--curve --threads all --rounds 1", "", REUSING),
}


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(name: str, interpreters: dict[str, str], features: str) -> None:
    part, began = PARTS[name], time.monotonic()
    shutil.rmtree(OUT / name, ignore_errors=True)
    options = part.options
    if name == "permutations" and "hptt" in features:
        options = options.replace("--no-peers", "--peers HPTT")
    command = [PROGRAM, *options.split(), f"--out={OUT / name}"]
    command += [f"benches/workloads/{part.workloads}.json"] if part.workloads else []
    command += [f"--python={library}={interpreters[library]}" for library in part.libraries.split()]
    subprocess.run(command, env=os.environ | part.environment, check=True)
    seconds = f"{time.monotonic() - began:.0f}"
    (OUT / name / "seconds").write_text(seconds)
    print(f"{name} took {seconds} s", flush=True)


def sections(name: str) -> list[tuple[str, str, str]]:
    """The threads, the table and the summary of each section of a saved report."""
    [report] = (OUT / name).glob("*.md")
    return re.findall(r"(?ms)^## .*? on (one|all) threads?\n\n(.*?\n)\n(.*?\n)\n", report.read_text())


def summary() -> str:
    lines = [
        "| work | threads | speed against | workloads | mean | worst tenth | worst | behind in |",
        "|---|---|---|--:|--:|--:|---|--:|",
    ]
    for name, part in PARTS.items():
        title = part.title
        for threads, _, means in sections(name) if title else []:
            against = means.splitlines()[2:]
            if any(line.startswith("| the fastest") for line in against):
                against = [line for line in against if line.startswith(("| the fastest", "| plain copy"))]
            for line in against:
                lines.append(f"| {title} | {threads} {line}")
                title = ""
    return "\n".join(lines) + "\n"


def machine(interpreters: dict[str, str], features: str) -> str:
    [processor] = re.findall(r"(?m)^Model name: +(.*)", output("lscpu"))
    versions = ", ".join(
        f"{library} {output(python, '-c', f'import {library}; print({library}.__version__)').strip()}"
        for library, python in interpreters.items()
    )
    seconds = ", ".join(f"{name} {(OUT / name / 'seconds').read_text()}" for name in PARTS)
    return (
        f"Measured on {os.cpu_count()} cores of {processor}, with Rust {output('rustc', '-V').split()[1]} and "
        f"{f'the features `{features}`' if features else 'no features'}; {versions}.\n"
        f"Seconds for each part: {seconds}.\n"
    )


def publish(blocks: dict[str, str]) -> None:
    text = MANUAL.read_text()
    for name, block in blocks.items():
        start = text.index(marker := f"<!-- {name} -->\n") + len(marker)
        text = f"{text[:start]}\n{block}\n{text[text.index('<!-- end -->', start) :]}"
    MANUAL.write_text(text)
    shutil.copy(OUT / "slices/slices.svg", MANUAL.with_name("performance.svg"))
    shutil.copy(OUT / "curve/curve.svg", MANUAL.with_name("curve.svg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter with NumPy, ml_dtypes, PyTorch and OpenCV")
    parser.add_argument("paddle", help="an interpreter with NumPy, ml_dtypes and Paddle")
    parser.add_argument("--features", default="", help="more peers: heavy-peers, hptt, or both with a comma")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="keep the last run of the other parts")
    arguments = parser.parse_args()
    interpreters = dict.fromkeys(["numpy", "torch", "cv2"], arguments.python) | {"paddle": arguments.paddle}
    output("cargo", "build", "--release", "--package=setitem-benches", f"--features={arguments.features}")
    for name in arguments.only:
        measure(name, interpreters, arguments.features)
    if missing := [name for name in PARTS if not (OUT / name / "seconds").exists()]:
        print(f"{MANUAL} stays as it is until these parts have run: {' '.join(missing)}")
        return
    [(_, updates, _)] = sections("updates")
    publish({"summary": summary(), "updates": updates, "machine": machine(interpreters, arguments.features)})


if __name__ == "__main__":
    main()

"""Measures every figure of docs/performance.md, and writes the tables and charts there.

Run it from the repository root, on an idle machine. It installs the Python package in the first interpreter that it is
given. The full reports stay in target/comparison.
"""

import argparse
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

MANUAL = Path("docs/performance.md")
OUT = Path("target/comparison").resolve()
PROGRAM = "target/release/setitem-benches"
# PyTorch's threads then sleep between calls, as setitem's do.
SLEEPING = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0"}
# glibc then keeps freed memory. Faulting in 200 MB for each contender takes longer than timing it.
REUSING = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33)}
AVX2 = {"SETITEM_MAX_ISA": "avx2"}
# conda-forge's build needs the C++ library that lies beside it.
ONEDNN = {"ONEDNN": "{onednn}/libdnnl.so", "LD_LIBRARY_PATH": "{onednn}"}
C_LIBRARY = {"PKG_CONFIG_PATH": str(OUT / "c/lib/pkgconfig"), "PADDLE_EXTENSION_DIR": str(OUT / "operator")}


@dataclass
class Workloads:
    """One run of the Rust benchmark. One without a title has no lines in the summary."""

    title: str
    file: str
    options: str
    libraries: str = ""
    environment: dict[str, str] = field(default_factory=dict)

    def command(self, name: str, paths: dict[str, str]) -> list[str]:
        command = [PROGRAM, *self.options.split(), f"--out={OUT / name}"]
        command += [f"benches/workloads/{self.file}.json"] if self.file else []
        return command + [f"--python={library}={paths[library]}" for library in self.libraries.split()]


@dataclass
class Script:
    """A program whose output ends with a Markdown table, the rows of which go into the manual's `block`."""

    block: str
    line: str
    environment: dict[str, str] = field(default_factory=dict)

    def command(self, name: str, paths: dict[str, str]) -> list[str]:
        return [word.format_map(paths) for word in self.line.split()]


TENSORS = "numpy torch paddle"
SWEEP = "--sweep 200 --count 200 --peers ndarray --rounds 3"
# In about one round in eight, a contender on two threads runs no faster than on one. So short workloads take several.
PARTS: dict[str, Workloads | Script] = {
    "volume": Script("programs", "{torch} examples/python/volume.py --rounds 5"),
    "quantize": Script("programs", "{torch} examples/python/quantize.py --rounds 5"),
    "decode": Script("programs", "{torch} examples/python/decode.py --rounds 5"),
    "scaling": Script("scaling", "{torch} python/benches/scaling.py"),
    "small_calls": Script("python", "{torch} python/benches/small_calls.py"),
    "listed": Script("python", "{torch} python/benches/workloads.py"),
    "chunked": Script("python", "{torch} python/benches/chunked.py"),
    "operations": Script("operations", "{torch} python/benches/sweep.py 201 --worst 100"),
    "slices": Workloads("Listed workloads", "slices", "--threads all --rounds 5", TENSORS),
    "paced": Workloads(
        "The same, paced", "slices", "--paced --peers ndarray --threads all --rounds 1", TENSORS, SLEEPING
    ),
    "sweep": Workloads("Random layouts", "", SWEEP),
    "sweep_avx2": Workloads("The same, with AVX2", "", SWEEP, "", AVX2),
    "loops": Workloads("Arrays, masks, gradients", "loops", "--peers loop --threads one --rounds 5"),
    "loops_avx2": Workloads("The same, with AVX2", "loops", "--peers loop --threads one --rounds 5", "", AVX2),
    "updates": Workloads("Reductions, scales, padding", "updates", "--threads all --rounds 3", "numpy torch"),
    "images": Workloads("Images", "images", "--no-peers --threads all --rounds 5", "cv2"),
    "reorders": Workloads(
        "Blocked layouts, filters, patches", "reorders", "--peers oneDNN --threads all --rounds 5", "", ONEDNN
    ),
    "permutations": Workloads(
        "Permutations of 200 MB", "permutations", "--peers HPTT --threads all --rounds 1", "", REUSING
    ),
    "curve": Workloads("", "", "--curve --threads all --rounds 1", "", REUSING),
    "generate": Script("rust", "cargo run --release -p example-generate"),
    "batching": Script("rust", "cargo run --release -p example-batching"),
    "c_calls": Script("c", "c/benches/small"),
    "paddle": Script("paddle", "{paddle} c/examples/paddle/workloads.py", C_LIBRARY),
}


def output(*command: str, environment: dict[str, str] | None = None) -> str:
    variables = os.environ | (environment or {})
    return subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE, text=True).stdout


def printed(name: str) -> Path:
    return OUT / f"{name}.txt"


def measure(name: str, paths: dict[str, str]) -> None:
    print(name, flush=True)
    part = PARTS[name]
    shutil.rmtree(OUT / name, ignore_errors=True)
    environment = {variable: text.format_map(paths) for variable, text in part.environment.items()}
    printed(name).write_text(output(*part.command(name, paths), environment=environment))


def summary() -> str:
    lines = [
        "| work | threads | speed against | jobs | mean | worst tenth | worst | behind in |",
        "|---|---|---|--:|--:|--:|---|--:|",
    ]
    for name, part in PARTS.items():
        if isinstance(part, Workloads) and (title := part.title):
            [report] = (OUT / name).glob("*.md")
            for threads, means in re.findall(
                r"(?ms)^## .*? on (one|all) threads?\n\n.*?\n\n(.*?\n)\n", report.read_text()
            ):
                peers, copy = list[str](), list[str]()
                for line in means.splitlines()[2:]:
                    (copy if line.startswith("| plain copy") else peers).append(line)
                # The last line on peers is the one that has them all.
                for line in peers[-1:] + copy:
                    lines.append(f"| {title} | {threads} {line}")
                    title = ""
    return "\n".join(lines) + "\n"


def joined(names: Iterable[str]) -> str:
    """The last table that each of these printed, under one head."""
    tables = [re.findall(r"(?m)(?:^\|.*\n)+", printed(name).read_text())[-1].splitlines(True) for name in names]
    return "".join(tables[0][:2] + [row for table in tables for row in table[2:]])


def machine(interpreters: dict[str, str]) -> str:
    [processor] = re.findall(r"(?m)^Model name: +(.*)", output("lscpu"))
    versions = ", ".join(
        f"{library} {output(python, '-c', f'import {library}; print({library}.__version__)').strip()}"
        for library, python in interpreters.items()
    )
    rust = output("rustc", "-V").split()[1]
    return f"Measured on {os.cpu_count()} cores of {processor}, with Rust {rust}, {versions}.\n"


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
    parser.add_argument("python", help="an interpreter with the packages that docs/performance.md lists")
    parser.add_argument("paddle", help="an interpreter with NumPy, ml_dtypes, setuptools and Paddle")
    parser.add_argument("onednn", help="the folder that has libdnnl.so")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="keep the last run of the other parts")
    arguments = parser.parse_args()
    interpreters = dict.fromkeys(["numpy", "torch", "cv2"], arguments.python) | {"paddle": arguments.paddle}
    output("cargo", "build", "--release", "--package=setitem-benches", "--features=hptt")
    output(arguments.python, "-m", "pip", "install", "--force-reinstall", "--no-deps", "./python")
    output("c/install", str(OUT / "c"))
    for name in arguments.only:
        measure(name, interpreters | {"onednn": arguments.onednn})
    if missing := [name for name in PARTS if not printed(name).exists()]:
        print(f"{MANUAL} stays as it is until these parts have run: {' '.join(missing)}")
        return
    scripts = {name: part.block for name, part in PARTS.items() if isinstance(part, Script)}
    blocks = {block: joined(name for name in scripts if scripts[name] == block) for block in scripts.values()}
    publish(blocks | {"summary": summary(), "machine": machine(interpreters)})


if __name__ == "__main__":
    main()

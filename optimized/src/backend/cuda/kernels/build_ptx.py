"""Compiles kernels.cu to kernels.ptx, and checks that it assembles cleanly. Needs no GPU.

    pip install nvidia-cuda-nvrtc-cu12==12.0.140 nvidia-cuda-nvcc-cu12==12.0.140
    python build_ptx.py [--check]

The version is pinned because a driver refuses PTX that is newer than itself.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

HERE = Path(__file__).parent
VERSION = "12.0.140"
OPTIONS = ["--gpu-architecture=compute_75", "--std=c++17", "-default-device", f"-I{HERE}"]
ARCHITECTURES = ["sm_75", "sm_80", "sm_90"]
WIDE_KERNELS = [
    "accumulate_long_runs",
    "accumulate_short_runs",
    "batch",
    "copy_16",
    "few_positions_16",
    "pack_1",
    "pack_2",
    "pack_4",
    "transpose_16",
    "update",
]


def installed(package: str, path: str) -> str:
    found = distribution(package)
    if found.version != VERSION:
        sys.exit(f"{package} is {found.version}; install {VERSION}")
    return str(found.locate_file(path))


def compile_ptx() -> str:
    nvrtc = ctypes.CDLL(installed("nvidia-cuda-nvrtc-cu12", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), (HERE / "kernels.cu").read_bytes(), b"kernels.cu", 0, None, None)

    def output(name: str) -> str:
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{name}Size"](program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        nvrtc[f"nvrtcGet{name}"](program, text)
        return text.value.decode()

    options = (ctypes.c_char_p * len(OPTIONS))(*(option.encode() for option in OPTIONS))
    if nvrtc.nvrtcCompileProgram(program, len(OPTIONS), options) or output("ProgramLog"):
        sys.exit(output("ProgramLog"))
    return output("PTX")


def check_assembly(path: Path, architecture: str) -> None:
    ptxas = installed("nvidia-cuda-nvcc-cu12", "nvidia/cuda_nvcc/bin/ptxas")
    with tempfile.TemporaryDirectory() as folder:
        command = [ptxas, "-v", f"-arch={architecture}", str(path), "-o", f"{folder}/kernels.cubin"]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    frames = re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores", report)
    spilling = [name for name, stack, spills in frames if int(stack) or int(spills)]
    if spilling or not frames:
        sys.exit(f"{architecture}: stack or spills in {spilling}\n{report}")
    registers = max(map(int, re.findall(r"Used (\d+) registers", report)))
    print(f"{architecture}: {len(frames)} kernels, no stack, no spills, at most {registers} registers")


def check_wide_accesses(ptx: str) -> None:
    bodies = dict(re.findall(r"\.entry (\w+)\((.*?)\n}\n", ptx, re.DOTALL))
    for name in WIDE_KERNELS:
        for access in ["ld", "st"]:
            if not re.search(rf"\b{access}\.global\.(v4\.[ub]32|v2\.[ub]64)", bodies[name]):
                sys.exit(f"{name} has no 16-byte {access}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--check", action="store_true", help="compare with kernels.ptx, and do not write it")
    path, ptx = HERE / "kernels.ptx", compile_ptx()
    if not parser.parse_args().check:
        path.write_text(ptx)
    elif path.read_text() != ptx:
        sys.exit(f"{path} is out of date: run {__file__}")
    check_wide_accesses(ptx)
    for architecture in ARCHITECTURES:
        check_assembly(path, architecture)


if __name__ == "__main__":
    main()

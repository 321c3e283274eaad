"""Loads a checkpoint, quantises each matrix to float8 with a scale for each row, and saves it.

python examples/python/quantize.py [MODEL]

It needs PyTorch, safetensors and huggingface_hub. The default model is a download of 270 MB.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import comparison
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

import setitem

FLOAT8 = torch.float8_e4m3fn


def with_setitem(weight: Tensor, scale: Tensor) -> Tensor:
    codes: Tensor = setitem.copy(weight, FLOAT8, scale=scale)
    return codes


def with_torch(weight: Tensor, scale: Tensor) -> Tensor:
    return weight.to(torch.float32, copy=True).mul_(scale).to(FLOAT8)


def quantize(source: str, target: Path, encode: Callable[[Tensor, Tensor], Tensor]) -> Path:
    tensors = load_file(source)
    for name, weight in list(tensors.items()):
        if weight.ndim == 2:
            largest = torch.maximum(weight.amax(1, keepdim=True), -weight.amin(1, keepdim=True)).float()
            step = largest.clamp_(min=1e-12) / torch.finfo(FLOAT8).max
            tensors[name], tensors[f"{name}_scale"] = encode(weight, 1 / step), step
    save_file(tensors, target)
    return target


def main() -> None:
    parser = comparison.parser(__doc__)
    parser.add_argument(
        "model", nargs="?", default=comparison.MODEL, help="a folder, or a name on the Hugging Face hub"
    )
    options = parser.parse_args()
    source = comparison.model_file(options.model, "model.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "float8.safetensors")
        comparison.print_head()
        comparison.compare(
            "A checkpoint to float8",
            lambda: quantize(source, target, with_setitem),
            {"PyTorch": lambda: quantize(source, target, with_torch)},
            options.rounds,
            Path.read_bytes,
        )


if __name__ == "__main__":
    main()

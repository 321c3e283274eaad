"""Loads a volume, zeroes what is below a threshold, turns it, and saves it as float16. It needs PyTorch to compare with.

python examples/python/volume.py [VOLUME.npy]
"""

import tempfile
from pathlib import Path

import comparison
import numpy as np
import torch

import setitem

THRESHOLD = 0.25


def with_setitem(source: Path, target: Path) -> Path:
    volume = np.load(source)
    setitem.at(volume)[volume < THRESHOLD] = 0
    np.save(target, setitem.copy(np.rot90(volume, axes=(0, 2)), np.float16))
    return target


def with_numpy(source: Path, target: Path) -> Path:
    volume = np.load(source)
    np.putmask(volume, volume < THRESHOLD, 0)
    # Converting first is faster than turning and converting in one step.
    np.save(target, np.ascontiguousarray(np.rot90(volume.astype(np.float16), axes=(0, 2))))
    return target


def with_torch(source: Path, target: Path) -> Path:
    volume = torch.from_numpy(np.load(source))
    volume.masked_fill_(volume < THRESHOLD, 0)
    np.save(target, volume.half().rot90(1, (0, 2)).contiguous().numpy())
    return target


def main() -> None:
    parser = comparison.parser(__doc__)
    parser.add_argument("volume", nargs="?", type=Path, help="float32, with three axes. The default is 250 MB of noise")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, target = options.volume or Path(folder, "noise.npy"), Path(folder, "turned.npy")
        if options.volume is None:
            np.save(source, np.random.default_rng(0).standard_normal((400, 400, 400), np.float32))

        def take(saved: Path) -> bytes:
            content = saved.read_bytes()
            saved.unlink()
            return content

        others = {"NumPy": lambda: with_numpy(source, target), "PyTorch": lambda: with_torch(source, target)}
        comparison.print_head()
        comparison.compare("A volume to float16", lambda: with_setitem(source, target), others, options.rounds, take)


if __name__ == "__main__":
    main()

"""Fails if a module names a sibling in a higher layer, directly or through a re-export of their parent.

layers.py SOURCE_FOLDER PARENT LAYER...

PARENT is a path such as `crate::backend::cpu`. Layers go lowest first, and each is its modules, joined by commas.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def code_of(path: Path) -> str:
    """Comments may link to anything, and an exported macro expands in the user's crate."""
    return re.sub(r"//.*|\$crate::(__|Index\b|SliceBound\b)|pub\(in [\w:]+\)", "", path.read_text())


def expand(text: str) -> Iterator[list[str]]:
    """The path at the start of `text`, or each of those that its braces stand for."""
    prefixes: list[list[str]] = []
    path: list[str] = []
    for token in (found[0] for found in re.finditer(r"(?<=::)\{|::|\w+|\S", text)):
        if token == "{" and wants_a_name(path):
            prefixes.append(path)
        elif token == "::":
            path = [*path, ""]
        elif token.isidentifier() and wants_a_name(path):
            path = [*path[:-1], token]
        elif not prefixes:
            break
        elif token in ",}":
            yield path
            path = [*prefixes.pop(), "*"] if token == "}" else prefixes[-1]
    yield path


def wants_a_name(path: list[str]) -> bool:
    return not path or not path[-1]


def named_paths(file: Path, module: list[str]) -> Iterator[list[str]]:
    """Each path that `file`, which is `module`, starts with `crate` or `super`, from the root of the crate."""
    code = code_of(file)
    for start in re.finditer(r"(?<![\w:])(crate|super)::", code):
        for path in expand(code[start.start() :]):
            ups = path.count("super")
            yield module[: len(module) - ups] + path[ups:] if ups else path


def main(source: Path, parent: list[str], layers: list[str]) -> int:
    level = {module: number for number, layer in enumerate(layers) for module in layer.split(",")}
    folder = source.joinpath(*parent[1:])
    root = folder / ("mod.rs" if parent[1:] else "lib.rs")
    exports = re.findall(r"^pub(?:\(\w+\))? use (?:crate::|self::)?(\w+)::([^;]*);", code_of(root), re.MULTILINE)
    home = {name: module for module, names in exports for name in re.findall(r"\w+", names)}
    faults = []
    for file in sorted(folder.rglob("*.rs")):
        inside = [part for part in file.relative_to(folder).with_suffix("").parts if part != "mod"]
        # A test may drive its layer through the ones above.
        if file == root or inside == ["main"] or "tests" in inside:
            continue
        if inside[0] not in level:
            faults.append(f"{file}: `{inside[0]}` is in no layer")
            continue
        for path in named_paths(file, parent + inside):
            if path[: len(parent)] == parent and (name := "".join(path[len(parent) :][:1])):
                module = name if name in level else home.get(name, name)
                if level.get(module, 0) > level[inside[0]]:
                    faults.append(f"{file}: `{name}` is in `{module}`, a layer above `{inside[0]}`")
    print(*dict.fromkeys(faults) or [f"{folder}: {len(layers)} layers, and no upward import"], sep="\n")
    return len(faults) > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2].split("::"), sys.argv[3:]))

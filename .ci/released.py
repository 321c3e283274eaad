"""Takes the code out of a release's README, manual and API documentation, for .ci/released to run.

released.py RELEASE_FOLDER OUTPUT_FOLDER [--candle]
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

# Code that is broken on purpose, by a part of its text. It is left out only while the changelog names the break.
BREAKS = {
    "assert_eq!(data, [127, 255])": "Breaking (C6)",
    "copy_from(&three": "Breaking (T5)",
    "recognize_float8": "`recognize_float8`",
}
SOURCES = ["README.md", "docs/*.md", "optimized/src/**/*.rs", "conformance/src/lib.rs"]
MANIFEST = """\
[package]
name = "released"
edition = "2024"

[workspace]

[dependencies]
anyhow = "1"
memmap2 = "0.9"
ndarray = {{ version = "0.17.2", default-features = false, features = ["std"] }}
safetensors = "0.8"
setitem = {{ path = '{root}/optimized', features = {features} }}
setitem-conformance = {{ path = '{root}/conformance', default-features = false }}
"""


def blocks(release: Path) -> Iterator[tuple[str, str, str]]:
    """Each block of code: a name for its place, what follows its opening fence, and its text."""
    for path in sorted(path for pattern in SOURCES for path in release.glob(pattern)):
        text, is_rust = path.read_text(), path.suffix == ".rs"
        if is_rust:
            text = re.sub(r"(?m)^\s*//[/!] ?", "", text)
        for number, (info, code) in enumerate(re.findall(r"(?ms)^```(\S*)\n(.*?)^```$", text)):
            name = re.sub(r"\W", "_", f"{path.relative_to(release)}_{number}".lower())
            yield name, f"rust,{info}" if is_rust else info, textwrap.dedent(code)


def why_left_out(info: str, code: str, has_candle: bool) -> str | None:
    changelog = Path("CHANGELOG.md").read_text()
    if named := next((entry for part, entry in BREAKS.items() if part in code and entry in changelog), None):
        return f"the changelog has {named}"
    if "ignore" in info:
        return "it is a fragment"
    if "candle" in code and not has_candle:
        return "it needs --candle"
    return "it needs JAX" if "import jax" in code else None


def main(release: Path, output: Path, has_candle: bool) -> None:
    files = dict.fromkeys(["src/lib.rs", "examples.py", "examples.jsonl", "examples.toml"], "")
    # The README's lines take these for granted.
    files["examples.py"] = "import numpy, setitem\nx = numpy.zeros((3, 4))\n"
    for name, info, code in blocks(release):
        language = info.split(",")[0]
        if reason := why_left_out(info, code, has_candle):
            print(f"skipped: {name}, since {reason}")
        elif language == "rust":
            files["src/lib.rs"] += f'#[doc = r###"```{info}\n{code}```"###]\nmod {name} {{}}\n'
        elif suffix := {"python": "py", "json": "jsonl", "toml": "toml"}.get(language):
            # Any other TOML is for a Cargo manifest.
            files[f"examples.{suffix}"] += code if language != "toml" or "verdict" in code else ""
    if empty := [name for name, text in files.items() if not text]:
        sys.exit(f"found no code for {empty}")
    features = ["cuda", "dlpack", "ndarray", "safetensors", *["candle"] * has_candle]
    files["Cargo.toml"] = MANIFEST.format(root=Path.cwd(), features=features) + 'candle-core = "0.11.1"\n' * has_candle
    (output / "src").mkdir(parents=True)
    for name, text in files.items():
        (output / name).write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--candle" in sys.argv[3:])

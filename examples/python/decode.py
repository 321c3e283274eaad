"""Decodes a batch of prompts with SmolLM2 in PyTorch, on a paged KV cache in float32 and in int8.

python examples/python/decode.py [MODEL]

It needs PyTorch, safetensors and huggingface_hub. The default model is a download of 270 MB. Only the caches
differ between the versions. The time runs from the prompts to the last token, with the weights in memory.
Most of it goes to the matrices, so the time in the cache's calls is given too.
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import comparison
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

import setitem

BLOCK = 16
PROMPTS = [
    "The two largest planets of the solar system are the giants that we call",
    "To make a good bread at home the first thing that you need is",
    "The main difference between a compiler and an interpreter is that a compiler will",
    "Once upon a time in a small village by the sea there lived an",
]


class Cache(Protocol):
    """The keys, or the values, of one layer: `[slots, heads, head_dim]`."""

    def write(self, slots: Tensor, new: Tensor) -> None: ...
    def read(self, slots: Tensor) -> Tensor: ...


class TorchFloat:
    def __init__(self, *shape: int) -> None:
        self.rows = torch.zeros(shape)

    def write(self, slots: Tensor, new: Tensor) -> None:
        self.rows[slots] = new

    def read(self, slots: Tensor) -> Tensor:
        return self.rows.index_select(0, slots)


class SetitemFloat(TorchFloat):
    def write(self, slots: Tensor, new: Tensor) -> None:
        setitem.at(self.rows)[slots] = new

    def read(self, slots: Tensor) -> Any:
        return setitem.at(self.rows)[slots]


def step_of(new: Tensor) -> Tensor:
    """What one unit of an int8 code is worth, for each token and head."""
    return new.abs().amax(-1, keepdim=True).clamp_(min=1e-12).div_(127)


class TorchInt8:
    def __init__(self, *shape: int) -> None:
        self.codes, self.steps = torch.zeros(shape, dtype=torch.int8), torch.zeros(*shape[:-1], 1)

    def write(self, slots: Tensor, new: Tensor) -> None:
        self.steps[slots] = step = step_of(new)
        self.codes[slots] = (new * step.reciprocal()).round_().to(torch.int8)

    def read(self, slots: Tensor) -> Tensor:
        return self.codes.index_select(0, slots).float().mul_(self.steps.index_select(0, slots))


class SetitemInt8(TorchInt8):
    def write(self, slots: Tensor, new: Tensor) -> None:
        setitem.at(self.steps)[slots] = step = step_of(new)
        setitem.assign_scaled(self.codes, slots, new, step.reciprocal())

    def read(self, slots: Tensor) -> Any:
        return setitem.gather(self.codes, slots, scale=setitem.at(self.steps)[slots])


class Llama:
    def __init__(self, model: str) -> None:
        self.config = json.loads(Path(comparison.model_file(model, "config.json")).read_text("utf-8-sig"))
        weights = load_file(comparison.model_file(model, "model.safetensors"))
        self.weights = {name.removeprefix("model.").removesuffix(".weight"): it.float() for name, it in weights.items()}
        self.head_dim = self.config["hidden_size"] // self.config["num_attention_heads"]
        self.cache_seconds = 0.0

    def norm(self, x: Tensor, name: str) -> Tensor:
        return functional.rms_norm(x, [x.shape[-1]], self.weights[name], self.config["rms_norm_eps"])

    def linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self.weights[name])

    def logits(self, tokens: Tensor, slots: Tensor, caches: list[tuple[Cache, Cache]]) -> Tensor:
        """For what follows `tokens`, which are the last of the positions that `slots` has for each sequence."""
        (batch, count), length = tokens.shape, slots.shape[1]
        new_slots, all_slots = slots[:, -count:].flatten(), slots.flatten()
        frequencies = self.config["rope_theta"] ** -(torch.arange(0, self.head_dim, 2) / self.head_dim)
        angles = (torch.arange(length - count, length)[:, None] * frequencies).repeat(1, 2)[:, None]
        cos, sin = angles.cos(), angles.sin()

        def rotated(x: Tensor) -> Tensor:
            first, second = x.chunk(2, -1)
            return x * cos + torch.cat([-second, first], -1) * sin

        x = self.weights["embed_tokens"][tokens]
        for number, pair in enumerate(caches):
            layer = f"layers.{number}"
            h = self.norm(x, f"{layer}.input_layernorm")
            q, k, v = (
                self.linear(h, f"{layer}.self_attn.{it}_proj").view(batch, count, -1, self.head_dim) for it in "qkv"
            )
            news = rotated(k).flatten(0, 1), v.flatten(0, 1)
            started = time.perf_counter()
            for cache, new in zip(pair, news, strict=True):
                cache.write(new_slots, new)
            held = [cache.read(all_slots) for cache in pair]
            self.cache_seconds += time.perf_counter() - started
            k, v = (rows.view(batch, length, -1, self.head_dim).transpose(1, 2) for rows in held)
            q = rotated(q).transpose(1, 2)
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=count > 1, enable_gqa=True)
            x = x + self.linear(attended.transpose(1, 2).flatten(2), f"{layer}.self_attn.o_proj")
            h = self.norm(x, f"{layer}.post_attention_layernorm")
            gated = functional.silu(self.linear(h, f"{layer}.mlp.gate_proj")) * self.linear(h, f"{layer}.mlp.up_proj")
            x = x + self.linear(gated, f"{layer}.mlp.down_proj")
        return self.linear(self.norm(x[:, -1], "norm"), "lm_head" if "lm_head" in self.weights else "embed_tokens")


def decode(model: Llama, prompts: Tensor, count: int, make_cache: Callable[..., Cache]) -> tuple[Tensor, Tensor]:
    """The prompts with `count` more tokens each, and the logits of the last."""
    batch, blocks = len(prompts), -(-(prompts.shape[1] + count) // BLOCK)
    # The blocks of a sequence lie anywhere in the cache.
    table = torch.randperm(batch * blocks, generator=torch.Generator().manual_seed(0)).view(batch, blocks)
    slots = (BLOCK * table[..., None] + torch.arange(BLOCK)).flatten(1)
    shape = slots.numel(), model.config["num_key_value_heads"], model.head_dim
    caches = [(make_cache(*shape), make_cache(*shape)) for _ in range(model.config["num_hidden_layers"])]
    tokens = new = prompts
    for _ in range(count):
        logits = model.logits(new, slots[:, : tokens.shape[1]], caches)
        new = logits.argmax(-1, keepdim=True)
        tokens = torch.cat([tokens, new], 1)
    return tokens, logits


def main() -> None:
    parser = comparison.parser(__doc__)
    parser.add_argument(
        "model", nargs="?", default=comparison.MODEL, help="a folder, or a name on the Hugging Face hub"
    )
    parser.add_argument("--tokens", type=int, default=48, help="how many to add to each prompt")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    model, tokenizer = Llama(options.model), Path(comparison.model_file(options.model, "tokenizer.json"))
    # Each word of the prompts is one token, in which "Ġ" stands for the space before it.
    ids = json.loads(tokenizer.read_text("utf-8-sig"))["model"]["vocab"]
    prompts = torch.tensor([[ids[f"Ġ{word}"] for word in prompt.split()] for prompt in PROMPTS])
    words, in_cache = {number: word for word, number in ids.items()}, defaultdict(list)

    def run(make_cache: Callable[..., Cache]) -> tuple[Tensor, Tensor]:
        model.cache_seconds = 0
        result = decode(model, prompts, options.tokens, make_cache)
        in_cache[make_cache].append(model.cache_seconds)
        return result

    text = "".join(words[number] for number in run(SetitemInt8)[0][0].tolist())
    print(text.replace("Ġ", " ").replace("Ċ", "\n"), end="\n\n", file=sys.stderr)

    def bits(result: tuple[Tensor, Tensor]) -> list[bytes]:
        return [part.numpy().tobytes() for part in result]

    comparison.print_head()
    for name, ours, theirs in ("float32", SetitemFloat, TorchFloat), ("int8", SetitemInt8, TorchInt8):
        others = {"PyTorch": partial(run, theirs)}
        comparison.compare(f"Decoding on a cache in {name}", partial(run, ours), others, options.rounds, bits)
        comparison.print_row(f"Its calls on the cache in {name}", min(in_cache[ours]), min(in_cache[theirs]))


if __name__ == "__main__":
    main()

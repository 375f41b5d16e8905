"""Checks and times the Kotlin example on SmolLM2-135M-Instruct.

models    download the model, make its GGUF files, and print their paths
batches   no token depends on the batch size, in either compute mode, and the tokens are those of transformers
llama.cpp prompt and generation speed on the same GGUF files and threads, taking turns
"""

import argparse
import os
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from rich import print as show
from rich.table import Table

from bench import example, make_gguf

BATCHES = (1, 5, 10, 20, 32)
MODES = ("fp32", "int8")
# A long prompt shows the speed of a batch, and makes attention cost more while generating.
RACE_PROMPTS = (example.PROMPTS[0], " ".join(example.PROMPTS[:60:6]))
SPIN_DOWN_SECONDS = 0.05


def check_batches(options: argparse.Namespace) -> bool:
    prompts = example.PROMPTS[: options.prompts]
    settings = [f"--tokens={options.tokens or 16}", f"--threads={options.threads}"]
    # Only block formats differ between the modes.
    model = make_gguf.gguf_file(options.models, "Q4_0")
    table = Table("mode", "batch", "prompt tokens/s", "generated tokens/s", "answers unlike batch 1")
    table.title = f"Q4_0, {len(prompts)} prompts, {options.threads} threads"
    unlike = 0
    for mode in MODES:
        sizes = ",".join(map(str, (BATCHES[2], *BATCHES)))  # the first run warms the JIT
        _, *runs = example.generate(model, prompts, *settings, f"--compute={mode}", f"--batch={sizes}")
        for run in runs:
            count = sum(ours != serial for ours, serial in zip(run.tokens, runs[0].tokens, strict=True))
            unlike += count
            speeds = (f"{run.prompt_tokens_per_second:.0f}", f"{run.generated_tokens_per_second:.0f}")
            table.add_row(mode, str(run.batch), *speeds, str(count))
    show(table)

    folder = make_gguf.download()
    (run,) = example.generate(folder, prompts, *settings)
    different = example.differences_from_transformers(folder, prompts, run)
    print(f"safetensors: {len(different)} of {len(prompts)} answers unlike transformers", *different, sep="\n  ")
    return not unlike and not different


class LlamaCpp:
    """Greedy decoding through llama.cpp's C API, with its default settings but for threads and attention."""

    def __init__(self, model: Path, threads: int, flash_attention: bool) -> None:
        import llama_cpp

        self._api = llama_cpp
        self._llama = llama_cpp.Llama(
            str(model),
            n_ctx=1024,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            verbose=False,
        )

    def speeds(self, prompt: list[int], new_tokens: int) -> tuple[float, float]:
        """Prompt and generated tokens/s, counted as the example counts them."""
        self._api.llama_memory_clear(self._api.llama_get_memory(self._llama.ctx), False)
        start = time.perf_counter()
        token = self._next(prompt)
        prompt_end = time.perf_counter()
        for _ in range(new_tokens - 1):
            token = self._next([token])
        return len(prompt) / (prompt_end - start), (new_tokens - 1) / (time.perf_counter() - prompt_end)

    def _next(self, tokens: list[int]) -> int:
        ids = (self._api.llama_token * len(tokens))(*tokens)
        if self._api.llama_decode(self._llama.ctx, self._api.llama_batch_get_one(ids, len(tokens))) != 0:
            raise RuntimeError("llama_decode failed")
        logits = self._api.llama_get_logits_ith(self._llama.ctx, -1)
        return int(np.ctypeslib.as_array(logits, (self._llama.n_vocab(),)).argmax())

    def close(self) -> None:
        self._llama.close()


def race(model: Path, options: argparse.Namespace) -> dict[int, dict[str, list[tuple[float, float]]]]:
    """Each round's prompt and generation speed, by the length of the prompt and by contender."""
    new_tokens = options.tokens or 64
    settings = [f"--tokens={new_tokens}", f"--threads={options.threads}", f"--compute={options.compute}"]
    samples: dict[int, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        ask = stack.enter_context(example.conversation(model, *settings, "--ignore-end"))
        peers = {
            name: stack.enter_context(closing(LlamaCpp(model, options.threads, flash_attention=name == "flash")))
            for name in ("plain", "flash")
        }
        for prompt in RACE_PROMPTS * options.warm_up:
            run = ask(prompt)
        for peer in peers.values():
            peer.speeds(run.prompts[0], 2)
        for prompt in RACE_PROMPTS * options.rounds:
            time.sleep(SPIN_DOWN_SECONDS)
            run = ask(prompt)
            speeds = samples[len(run.prompts[0])]
            speeds["ours"].append((run.prompt_tokens_per_second, run.generated_tokens_per_second))
            for name, peer in peers.items():
                time.sleep(SPIN_DOWN_SECONDS)
                speeds[name].append(peer.speeds(run.prompts[0], new_tokens))
    return samples


def compare_with_llama_cpp(options: argparse.Namespace) -> None:
    table = Table("file", "prompt tokens", "phase", "ours", "llama.cpp", "ratio")
    table.title = f"Median tokens/s, {options.threads} threads, {options.compute}"
    table.caption = "llama.cpp at its faster setting of flash attention"
    for kind in options.kinds:
        for length, samples in race(make_gguf.gguf_file(options.models, kind), options).items():
            medians = {name: np.median(speeds, axis=0) for name, speeds in samples.items()}
            best = np.maximum(medians["plain"], medians["flash"])
            for phase, ours, theirs in zip(("prompt", "generation"), medians["ours"], best, strict=True):
                table.add_row(kind, str(length), phase, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}x")
    show(table)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run generation", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=("models", "batches", "llama.cpp"))
    parser.add_argument("--models", type=Path, default=make_gguf.DEFAULT_FOLDER, help="where the GGUF files are kept")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="default: %(default)s")
    parser.add_argument("--tokens", type=int, help="new tokens for each prompt (batches: 16, llama.cpp: 64)")
    batches = parser.add_argument_group("batches")
    batches.add_argument("--prompts", type=int, default=len(example.PROMPTS), help="default: %(default)s")
    peer = parser.add_argument_group("llama.cpp")
    peer.add_argument("--kinds", nargs="+", choices=make_gguf.KINDS, default=make_gguf.KINDS[:3])
    peer.add_argument("--compute", choices=MODES, default=MODES[0])
    peer.add_argument("--warm-up", type=int, default=3, help="untimed rounds, at least 1 (default: %(default)s)")
    peer.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args()
    if options.task == "models":
        print(make_gguf.download(), *(make_gguf.gguf_file(options.models, kind) for kind in make_gguf.KINDS), sep="\n")
    elif options.task == "llama.cpp":
        compare_with_llama_cpp(options)
    elif not check_batches(options):
        sys.exit("some tokens differ")


if __name__ == "__main__":
    main()

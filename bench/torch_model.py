"""Times a Hugging Face language model in BF16, in plain PyTorch and after pykernels.torch.accelerate."""

import argparse
import json
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import Console
from rich.table import Table

# Holds PyTorch's matrix library to AVX-512 without its BF16 dot products, as on Ice Lake and older server CPUs.
_WITHOUT_BF16_HARDWARE = {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI"}


@dataclass(frozen=True)
class Variant:
    name: str
    accelerate: dict[str, Any] | None


@dataclass(frozen=True)
class Timing:
    """Tokens a second, and the relative error of the prompt's last logits against float32."""

    prompt: float
    generation: float
    error: float


def measure(variant: Variant, options: argparse.Namespace) -> Timing:
    """Runs in a process of its own, so that no other variant's threads spin beside it."""
    import torch
    import transformers

    import pykernels as pk
    from pykernels.torch import accelerate

    def load(dtype: torch.dtype) -> Any:
        return transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype)

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
    torch.set_num_threads(options.threads)
    model = load(torch.bfloat16)
    if variant.accelerate is not None:
        accelerate(model, engine=pk.Engine(threads=options.threads), **variant.accelerate)
    prompt = torch.randint(model.config.vocab_size, (1, options.prompt), generator=torch.Generator().manual_seed(0))

    def run() -> tuple[float, float, torch.Tensor]:
        start = time.perf_counter()
        step = first = model(prompt, logits_to_keep=1)
        prompted = time.perf_counter()
        for _ in range(options.generate):
            step = model(step.logits.argmax(-1), cache=step.cache)
        return prompted - start, time.perf_counter() - prompted, first.logits

    with torch.inference_mode():
        runs = [run() for _ in range(options.warm_ups + options.runs)][options.warm_ups :]
        exact = load(torch.float32)(prompt, logits_to_keep=1).logits
    prompt_seconds, generation_seconds, logits = zip(*runs, strict=True)
    return Timing(
        prompt=options.prompt / statistics.median(prompt_seconds),
        generation=options.generate / statistics.median(generation_seconds),
        error=float((logits[-1] - exact).norm() / exact.norm()),
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run torch", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a model name or folder")
    parser.add_argument("--prompt", type=int, default=256, help="tokens in the prompt")
    parser.add_argument("--generate", type=int, default=32, help="tokens to generate")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=5, help="timed runs, whose median is reported")
    parser.add_argument("--warm-ups", type=int, default=3, help="untimed runs before those")
    parser.add_argument("--bits", type=int, choices=[2, 4, 8], help="also time the model quantized to this width")
    parser.add_argument("--hide-bf16", action="store_true", help="keep PyTorch from an x86 CPU's BF16 instructions")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    if options.hide_bf16:
        os.environ.update(_WITHOUT_BF16_HARDWARE)
    variants = [
        Variant("PyTorch", None),
        Variant("accelerate", {}),
        Variant("accelerate, torch_threads=None", {"torch_threads": None}),
    ]
    if options.bits:
        variants.append(Variant(f"accelerate, bits={options.bits}", {"bits": options.bits}))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        timings = {variant.name: pool.submit(measure, variant, options).result() for variant in variants}

    if options.json:
        print(json.dumps({name: asdict(timing) for name, timing in timings.items()}, indent=2))
        return
    table = Table("", "prompt tokens/s", "generation tokens/s", "logit error")
    plain = timings["PyTorch"]
    for name, timing in timings.items():
        table.add_row(
            name,
            f"{timing.prompt:.0f} ({timing.prompt / plain.prompt:.2f}x)",
            f"{timing.generation:.1f} ({timing.generation / plain.generation:.2f}x)",
            f"{timing.error:.1e}",
        )
    Console().print(table)


if __name__ == "__main__":
    main()

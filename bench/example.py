"""Runs the Kotlin example of jvm/examples, and holds its tokens to transformers."""

import functools
import itertools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pykernels._toolchain import require_jdk, run_gradle

ROOT = Path(__file__).resolve().parent.parent

_TOPICS = (
    "gravity",
    "the French Revolution of 1789",
    "sourdough bread",
    "prime numbers below 100",
    "a café in São Paulo",
    "hash tables",
    "why the sky isn't green",
    "bees",
    "the C++ statement `x += 2;`",
    "compound interest at 4.5%",
)
_REQUESTS = (
    "Explain {}.",
    "Write a poem about {}.",
    "What should a child know about {}?",
    "List three facts about {}, with the most surprising one first.",
    "I'm writing an exam tomorrow, and I've read nothing. Summarize {} for me.",
    "Tell a joke about {}!",
    "Translate into German: I like {}.",
    "{}?",
    "Give  a title for a book on {} (8 words at most).",
    "Compare {} with the ocean.",
)
# 97 is prime, so every batch size leaves a short last batch.
PROMPTS = [request.format(topic) for topic, request in itertools.product(_TOPICS, _REQUESTS)][:97]


@dataclass(frozen=True)
class Run:
    """One line of the example's JSON output."""

    batch: int
    prompts: list[list[int]]
    tokens: list[list[int]]
    texts: list[str]
    prompt_tokens_per_second: float
    generated_tokens_per_second: float


@functools.cache
def command() -> tuple[str, ...]:
    """Builds the example, and returns the command that starts it."""
    if run_gradle(ROOT, ["--quiet", ":examples:installDist"], stdout=sys.stderr.fileno()) != 0:
        raise RuntimeError("Gradle could not build the example")
    return (
        str(require_jdk() / "bin" / "java"),
        "--add-modules=jdk.incubator.vector",
        "-Dstdin.encoding=UTF-8",
        f"--class-path={ROOT / 'jvm/examples/build/install/generate/lib/*'}",
        "dev.narrowmul.examples.GenerateKt",
    )


def generate(model: Path, prompts: Sequence[str], *options: str) -> list[Run]:
    """Returns one run for each batch size in the options."""
    output = subprocess.check_output([*command(), "--json", *options, model, *prompts])
    return [Run(**json.loads(line)) for line in output.splitlines()]


@contextmanager
def conversation(model: Path, *options: str) -> Iterator[Callable[[str], Run]]:
    """Keeps one JVM running, and gives a function that has it answer a prompt."""
    arguments = [*command(), "--json", *options, str(model)]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def ask(prompt: str) -> Run:
            assert process.stdin and process.stdout
            print(prompt, file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise RuntimeError(f"the example stopped with status {process.wait()}")
            return Run(**json.loads(line))

        yield ask


def differences_from_transformers(folder: Path, prompts: Sequence[str], run: Run) -> list[str]:
    """Returns the prompts that transformers, in float32, tokenizes, continues or decodes in another way."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    different = []
    for prompt, ids, tokens, text in zip(prompts, run.prompts, run.tokens, run.texts, strict=True):
        chat = tokenizer.encode(f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n")
        # If each token is the likeliest after those before it, the whole answer is the greedy one.
        with torch.inference_mode():
            logits = model(torch.tensor([chat + tokens[:-1]]), logits_to_keep=len(tokens)).logits[0]
        expected_text = tokenizer.decode([token for token in tokens if token != tokenizer.eos_token_id])
        if (ids, tokens, text) != (chat, logits.argmax(-1).tolist(), expected_text):
            different.append(prompt)
    return different

"""The Kotlin example on SmolLM2-135M-Instruct. `./run generation batches` is the full-size check."""

import subprocess

import gguf
import pytest

from bench import example, make_gguf

PROMPTS = example.PROMPTS[4::21]
OPTIONS = ("--tokens=8", "--threads=2")


@pytest.fixture(scope="module")
def folder():
    return make_gguf.download()


@pytest.fixture(scope="module")
def from_safetensors(folder):
    (run,) = example.generate(folder, PROMPTS, *OPTIONS)
    return run


def test_greedy_tokens_are_those_of_transformers(folder, from_safetensors):
    assert example.differences_from_transformers(folder, PROMPTS, from_safetensors) == []


def test_f16_gguf_gives_the_tokens_of_safetensors(folder, from_safetensors, tmp_path):
    make_gguf.convert(folder, tmp_path / "model.gguf")
    (run,) = example.generate(tmp_path / "model.gguf", PROMPTS, *OPTIONS)
    assert (run.prompts, run.tokens) == (from_safetensors.prompts, from_safetensors.tokens)


@pytest.fixture(scope="module")
def q4_0(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("example") / "model.gguf"
    make_gguf.convert(folder, path, gguf.GGMLQuantizationType.Q4_0)
    return path


@pytest.mark.parametrize("mode", ["fp32", "int8"])
def test_no_token_depends_on_the_batch(q4_0, mode):
    serial, *batched = example.generate(q4_0, PROMPTS, *OPTIONS, f"--compute={mode}", "--batch=1,2,5")
    assert len({tuple(tokens) for tokens in serial.tokens}) == len(PROMPTS)
    assert [run.tokens for run in batched] == [serial.tokens] * 2


def test_a_bad_model_gets_one_line(tmp_path):
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    result = subprocess.run([*example.command(), tmp_path, "Hello"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "Git LFS pointer" in result.stderr.splitlines()[-1]

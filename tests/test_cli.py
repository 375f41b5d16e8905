"""The narrowmul command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import pykernels as pk
from pykernels import _toolchain
from pykernels.cli import main, measure, roofline, terminal
from pykernels.cli.model import kinds

ROOT = Path(__file__).parent.parent
HOSTILE_NAME = "[bold]:smile:\x1b[2J\x9b1m\u202e\nlayer"


@pytest.fixture
def run(capsys):
    def command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def known_limits(monkeypatch):
    monkeypatch.setattr(measure, "read_rate", lambda size, threads: 10e9)
    monkeypatch.setattr(measure, "flop_rate", lambda threads: 100e9)


def matrix(n, k, dtype=ml_dtypes.bfloat16):
    return np.random.default_rng(n).standard_normal((n, k)).astype(dtype)


def saved(folder, tensors):
    save_file(tensors, folder / "model.safetensors")
    return folder / "model.safetensors"


@pytest.fixture
def model(tmp_path):
    tensors = {
        "model.embed_tokens.weight": matrix(200, 64),
        "model.layers.0.up.weight": matrix(96, 64),
        "model.layers.1.up.weight": matrix(96, 64),
        "model.norm.weight": np.ones(64, np.float32),
        "ids": np.zeros((2, 3), np.int64),
    }
    return saved(tmp_path, tensors)


def test_info_tells_what_the_library_reports(run):
    info = pk.info()
    assert json.loads(run("info", "--json")[1])["vector_bits"] == info.vector_bits
    assert info.jvm in run("info")[1]


def test_info_gives_the_cause_and_the_remedy_of_a_fallback(run, monkeypatch):
    monkeypatch.setattr(pk, "info", lambda: pk.Info("a JVM", 0, True, 2, "the cause", "the cure"))
    lines = [line.split(maxsplit=1) for line in run("info")[1].splitlines()]
    assert {("Kernels", "scalar"), ("Fallback", "the cause"), ("Remedy", "the cure")} <= set(map(tuple, lines))


def test_fetch_jdk_prints_where_the_jdk_is(run, monkeypatch, tmp_path):
    monkeypatch.setattr(_toolchain, "fetch_jdk", lambda: tmp_path)
    assert run("fetch-jdk") == (0, f"{tmp_path}\n", "")


def test_inspect_lists_every_tensor(run, model):
    tensors = {each["name"]: each for each in json.loads(run("inspect", model, "--json")[1])["tensors"]}
    up = tensors["model.layers.0.up.weight"]
    assert (up["format"], up["shape"], up["bytes"]) == ("BF16", [96, 64], 96 * 64 * 2)
    weight = pk.pack(matrix(96, 64))
    assert up["routes"] == {str(m): pk.explain((m, 64), weight).route for m in (1, 4, 16, 256)}
    assert tensors["model.norm.weight"]["routes"] is tensors["ids"]["routes"] is None
    assert run("inspect", model)[1].split()[-4:-2] == ["5", f"{(200 + 2 * 96 + 1) * 64 + 6:,}"]


def test_a_tensor_name_stays_text(run, tmp_path):
    path = saved(tmp_path, {HOSTILE_NAME: matrix(8, 8)})
    assert r"[bold]:smile:\x1b[2J\x9b1m\u202e\nlayer" in run("inspect", path)[1]
    printed = run("inspect", path, "--json")[1]
    assert printed.replace("\n", "").isprintable()
    assert json.loads(printed)["tensors"][0]["name"] == HOSTILE_NAME


def test_names_in_other_scripts_are_kept():
    assert terminal.printable("вес.重み") == "вес.重み"


@pytest.mark.usefixtures("known_limits")
def test_bench_derives_its_rates_from_the_time(run):
    status, printed, _ = run("bench", "--format", "f32,Q4_K", "--shape", "1024x512", "-m", "1,64", "--json")
    cells = json.loads(printed)["cells"]
    assert status == 0
    assert [(cell["format"], cell["m"]) for cell in cells] == [("F32", 1), ("F32", 64), ("Q4_K", 1), ("Q4_K", 64)]
    for cell in cells:
        stored, flops = 1024 * 512 * (4 if cell["format"] == "F32" else 144 / 256), 2 * cell["m"] * 1024 * 512
        assert cell["gigaflops_per_second"] * cell["seconds"] == pytest.approx(flops / 1e9)
        assert cell["gigabytes_per_second"] * cell["seconds"] == pytest.approx(stored / 1e9, rel=0.06)
        assert cell["share_of_limit"] * cell["seconds"] == pytest.approx(max(stored / 10e9, flops / 100e9), rel=0.06)
        assert 0 < cell["error"] < 1e-5


@pytest.mark.usefixtures("known_limits")
def test_bench_adds_up_a_token(run, model):
    results = json.loads(run("bench", model, "-m", "4", "--json")[1])
    seconds = {cell["n"]: cell["seconds"] for cell in results["cells"]}
    assert results["per_token"][0]["seconds"] == pytest.approx((seconds[200] + 2 * seconds[96]) / 4)


@pytest.mark.usefixtures("known_limits")
def test_bench_prints_a_table_and_saves_a_plot(run, model, tmp_path):
    status, printed, progress = run("bench", model, "-m", "1", "--plot", tmp_path / "speed.svg")
    assert status == 0
    assert [line.split()[:3] for line in printed.splitlines() if line.startswith("BF16")] == [
        ["BF16", "64x200", "1"],
        ["BF16", "64x96", "1"],
    ]
    assert "per token" in printed
    assert "BF16 64x96" in progress
    assert ElementTree.parse(tmp_path / "speed.svg").getroot().tag.endswith("svg")


@pytest.mark.usefixtures("known_limits")
def test_bench_fails_on_a_wrong_product(run, model, monkeypatch):
    right = pk.Engine.linear
    monkeypatch.setattr(pk.Engine, "linear", lambda *arguments: right(*arguments) * 1.001)
    status, printed, errors = run("bench", model, "-m", "1")
    assert (status, printed) == (1, "")
    assert errors.splitlines()[-1].startswith("narrowmul: wrong result for BF16 64x200 at m=1")


def test_a_table_that_is_only_looked_up_costs_no_product(tmp_path):
    tensors = {"wte.weight": matrix(50, 32), "wpe.weight": matrix(16, 32), "lm_head.weight": matrix(50, 32)}
    with pk.load(saved(tmp_path, tensors)) as checkpoint:
        assert {kind.shape.n: kind.per_token for kind in kinds(checkpoint)} == {50: 1, 16: 0}


def test_a_token_pays_only_for_the_experts_that_it_uses(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "experts.gguf", "llama")
    writer.add_expert_used_count(2)
    writer.add_tensor("blk.0.ffn_up_exps.weight", np.ones((8, 48, 32), np.float16))
    writer.add_tensor("blk.0.conv.weight", np.ones((8, 1, 4), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with pk.load(tmp_path / "experts.gguf") as checkpoint:
        assert [(kind.shape, kind.per_token) for kind in kinds(checkpoint)] == [((32, 48), 2)]


def test_the_probes_give_rates_that_a_computer_could_have():
    assert 1e7 < roofline.read_rate(1 << 20, threads=2, seconds=0.05) < 1e13
    assert 1e7 < roofline.flop_rate(threads=2, seconds=0.05) < 1e13


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["inspect", "absent.gguf"], 1, "absent.gguf: No such file"),
        (["inspect", "cut.safetensors"], 1, "cut.safetensors"),
        (["bench", "model.safetensors", "--format", "Q4_0"], 1, "no matrix of that format"),
        (["bench", "--format", "Q4_K", "--shape", "100x8"], 1, "multiple of 256, not 100"),
        (["bench", "--format", "Q9"], 2, "unknown format 'Q9'"),
        (["bench", "--shape", "12"], 2, "expected KxN"),
        (["bench", "-m", "0"], 2, "whole number from 1"),
        (["bench", "--plot", "absent/speed.png"], 2, "does not exist"),
        (["bench", "--plot", "speed.txt"], 2, "should end in"),
        ([], 2, "COMMAND"),
    ],
)
def test_an_error_is_one_line(run, model, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(model.parent)
    Path("cut.safetensors").write_bytes(model.read_bytes()[:-100])
    got, printed, errors = run(*arguments)
    assert (got, printed, errors.count("\n")) == (status, "", 1)
    assert cause in errors


def test_a_reader_that_stops_early_causes_no_traceback(model):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pykernels", "inspect", model, "--json"]
    done = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(writer)
    assert done.returncode == 141
    assert "Error" not in done.stderr

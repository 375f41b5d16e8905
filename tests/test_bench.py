"""The comparisons with peers: that they time the right thing, fairly, and judge it rightly. Nothing here is timed."""

import io
import itertools
import json
import math
import os
import sys
from contextlib import closing
from types import SimpleNamespace

import gguf
import numpy as np
import pytest

from bench import plot, station
from bench.__main__ import main
from bench.check import Check
from bench.lab import Effort, Lab
from bench.reference import decoded
from bench.report import Report
from bench.selection import Selection
from bench.suites import sweep
from bench.suites.comparison import Target
from bench.suites.products import AGAINST_GGML
from bench.trial import (
    GGML,
    GGML_REPACKED,
    NUMPY,
    ORT_FLOAT,
    ORT_INT8,
    OURS,
    Entry,
    Measurement,
    Setting,
    Trial,
)
from bench.worker import Worker, WorkerError
from pykernels.cli.timing import FLOAT32_TOLERANCE, Stopwatch, product_error
from pykernels.cli.weights import FORMATS, GGUF_BLOCKS, Shape, k_multiple, random_activations, random_weight

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the comparisons run on Linux")

SHAPE = Shape(256, 136)


def trial(contender, format_name, m=3, **setting):
    return Trial(Entry(contender, format_name), SHAPE, m, Setting(threads=2, **setting))


@pytest.fixture(scope="module")
def lab():
    with closing(Lab(2, Effort(rounds=2, sample_seconds=0, rotation_bytes=1 << 20), print)) as shared:
        yield shared


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_random_weight_is_valid_and_means_the_same_to_narrowmul(format_name):
    stored = random_weight(format_name, SHAPE)
    expected = decoded(stored)
    assert np.isfinite(expected).all()
    assert np.count_nonzero(expected) > expected.size / 2
    np.testing.assert_allclose(stored.pack().to_numpy(), expected, rtol=1e-6)


def test_block_sizes_are_those_of_gguf():
    for name, block in GGUF_BLOCKS.items():
        assert (block.values, block.size) == gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]


def test_the_error_sees_one_lost_term_and_a_nan():
    x, weights = random_activations(20, 4096), random_weight("F32", Shape(4096, 16)).data
    y = x @ weights.T
    assert product_error(x, weights, y) < FLOAT32_TOLERANCE < product_error(x, weights, x[:, 1:] @ weights[:, 1:].T)
    y[-1, -1] = np.nan
    assert product_error(x, weights, y) == math.inf


def test_each_sample_goes_on_to_the_next_copy():
    used = []
    stopwatch = Stopwatch([lambda copy=copy: used.append(copy) for copy in range(3)])
    for _ in range(4):
        stopwatch.sample(0)
    assert used == [0, 1, 2, 0]


def test_a_worker_is_stopped_between_calls_and_its_failures_are_errors():
    with closing(Worker(os.environ)) as worker:
        pid = worker.call(os.getpid)
        assert os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOWAIT).si_code == os.CLD_STOPPED
        with pytest.raises(WorkerError, match="invalid literal"):
            worker.call(int, "x")
        with pytest.raises(WorkerError, match="status 3"):
            worker.call(os._exit, 3)


def test_peers_give_right_results_and_take_turns(lab, monkeypatch):
    trials = [
        trial(NUMPY, "F32"),
        trial(ORT_FLOAT, "NBITS4+G_IDX"),
        trial(ORT_INT8, "NBITS4", cached=True, looped=True),
    ]
    order, call = [], Worker.call

    def spy(worker, function, *arguments):
        order.extend(arguments[:1] if function is station.sample else [])
        return call(worker, function, *arguments)

    monkeypatch.setattr(Worker, "call", spy)
    found = lab.measure([*trials, trial(NUMPY, "Q4_0")])
    assert (list(found), lab.problems) == (trials, {})
    assert order == trials + trials[::-1]
    assert found[trials[1]].error < 1e-5 < 1e-3 < found[trials[2]].error


def test_a_result_outside_its_tolerance_is_left_out(lab, monkeypatch):
    monkeypatch.setattr(lab, "problems", {})
    monkeypatch.setattr(Entry, "tolerance", FLOAT32_TOLERANCE)
    rounding = trial(ORT_INT8, "NBITS4")
    assert lab.measure([rounding]) == {}
    assert "wrong result" in lab.problems[rounding]


@pytest.mark.slow
def test_ggml_gives_right_results_in_both_layouts(lab):
    pytest.importorskip("llama_cpp")
    trials = [trial(GGML, name) for name in ("F16", *GGUF_BLOCKS)] + [trial(GGML_REPACKED, "Q4_0")]
    assert list(lab.measure(trials)) == trials


def test_a_target_is_judged_against_the_fastest_rival():
    seconds = {trial(OURS, "Q4_0"): 2.0, trial(GGML, "Q4_0"): 5.0, trial(GGML_REPACKED, "Q4_0"): 3.0}
    found = {each: Measurement(each, time, 0, 1) for each, time in seconds.items()}
    ours, *rivals = seconds

    def judge(goal, found=found, **options):
        target = Target("", ours.entry, [rival.entry for rival in rivals], {ours.m: goal}, **options)
        check = target.judge(SimpleNamespace(share_of_roofline=lambda _: 0.5), ours, found)
        return check.value, check.verdict

    assert judge(1.5) == (1.5, "pass")
    assert judge(1.6) == (1.5, "miss")
    assert judge(1.6, waiver=lambda *_: "a reason") == (1.5, "waived")
    assert judge(0.6, cost=True) == (2 / 3, "miss")
    assert judge(1.0, {ours: found[ours]}) == (None, "not measured")


def test_the_sweep_repeats_for_a_seed_and_covers_its_ground():
    def drawn(seed):
        return list(itertools.islice(sweep.draws(Selection(seed=seed), threads=2), 300))

    draws = drawn(1)
    assert draws == drawn(1) != drawn(2)
    assert {draw.format for draw in draws[: len(FORMATS)]} == set(FORMATS)
    assert all(draw.shape.k % k_multiple(draw.format) == 0 for draw in draws)
    assert len({(draw.width, draw.setting) for draw in draws}) == 16
    rows = {m for draw in draws for m in draw.rows}
    assert min(rows) == 1
    assert 1500 < max(rows) <= 2048


@pytest.mark.parametrize(
    ("seconds", "step"),
    [({2: 2, 3: 3, 5: 5, 6: 6}, 1), ({2: 2, 3: 3, 5: 5, 6: 4}, 1.25), ({2: 1, 3: 1, 5: 5, 6: 6}, 2.5)],
)
def test_the_sweep_finds_a_step_in_m(seconds, step):
    trials = {trial(OURS, "F16", m): time for m, time in seconds.items()}
    assert sweep.step_at(5, {each: Measurement(each, time, 0, 1) for each, time in trials.items()}) == step


def test_saved_runs_join_into_one_page_and_one_plot(tmp_path):
    def saved(name, ratios):
        checks = [Check(AGAINST_GGML, shape, ratio, 1.5, format="Q4_0", m=1) for shape, ratio in ratios.items()]
        Report({"CPU": "a|b", "threads": "2"}, checks).write_json(tmp_path / name)
        return tmp_path / name

    report = Report.read([saved("old.json", {"8x8": 1.0, "9x9": 1.0}), saved("new.json", {"9x9": 4.0})])
    report.show(page := io.StringIO(), markdown=True)
    assert "| 2.00x (1/2 ≥ 1.50x) |" in page.getvalue()
    assert r"a\|b" in page.getvalue()
    plot.save(report, tmp_path / "speed.png")
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_a_suite_runs_from_the_command_line(tmp_path):
    saved = tmp_path / "run.json"
    options = ["--shape", "64x48", "-m", "5", "--rounds", "1", "--threads", "1", "--json", str(saved)]
    assert main(["translation", *options]) == 0
    results = json.loads(saved.read_text())
    (check,) = results["checks"]
    seconds = {each["contender"]: each["seconds"] for each in results["measurements"]}
    assert check["value"] == min(seconds["ORT level 0"], seconds["ORT level 4"]) / seconds["Narrowmul"]
    assert check["error"] < 1e-5

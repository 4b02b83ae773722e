"""Each subcommand of `python -m bench` runs on a small job and prints its figures. No time is judged."""

import json
import re
import subprocess
import sys

import pytest

import fastpool
from bench import check
from bench.__main__ import SUBCOMMANDS
from bench.case import ARRAY_OPS, CHANNEL_OPS, Case
from bench.field import TASKS
from bench.libraries import PEERS
from bench.libraries.own import bound_call
from tests.safety.child import ROOT

CASE = "max float32 first 1x2x8x8 k=2"
FIGURE = r"\d+\.\d"
# The arguments of each subcommand, and a pattern in what it prints. `run` and `report` have a test of their own.
SMALL_JOBS = {
    "models": (["--only=text", "--seconds=0", "--turns=1"], rf"text CNN \| training \| channels-last .* {FIGURE}"),
    "layers": (["--seconds=0"], rf"training=True, channels_last=True\n +MaxPool1d.* {FIGURE}"),
    "sweep": ([f"--case={CASE}", "--libraries=numpy", "--check"], r"Lead over numpy, on 1 rows"),
    "cliffs": (["--draws=3"], r"\d+ cliffs in 3 draws"),
    "windows": (["--only=^max", "--seconds=0"], rf"`max_pool` \| float32 \| {FIGURE}"),
    "new-shapes": (["--rounds=1"], rf"new: {FIGURE} µs, repeated: {FIGURE} µs"),
    "methods": (["trim", "--cases=1", "--draws=0"], rf"`trim` \| 1 \| {FIGURE}"),
    "planner": ([f"--case={CASE}"], r"Time over the best plan, on 1 rows"),
    "workers": (
        ["--only=max/vgg/float32/first", "--least-ms=0"],
        rf"first \| [\d.]+ \| \d+ \| {FIGURE}%( \| [\d.]+){{5}}",
    ),
    "scaling": (["--only=max/tiny"], r"max/tiny/float32/first( \| [\d.,]+){8} \|"),
}


def bench(*arguments):
    command = [sys.executable, "-m", "bench", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("subcommand", [name for name in SUBCOMMANDS if name not in ("run", "report")])
def test_a_subcommand_prints_its_figures(subcommand):
    arguments, pattern = SMALL_JOBS[subcommand]
    assert re.search(pattern, bench(subcommand, *arguments))


def test_every_peer_that_a_task_names_is_timed():
    assert {peer for task in TASKS.values() for peer in task.peers} <= set(PEERS)


def test_a_run_becomes_a_report(tmp_path):
    names = ["max/lenet/float32/first", "statistics/masked-tokens"]  # a workload, and a task of the field
    bench("run", f"--only={'|'.join(names)}", "--libraries=fastpool,floor,numpy", "--rounds=1", "--output", tmp_path)
    timed = [entry["group"] for entry in json.loads((tmp_path / "results.json").read_text())["benchmarks"]]
    assert [timed.count(name) for name in names] == [3, 2]

    page = tmp_path / "docs" / "performance" / "page.md"
    page.parent.mkdir(parents=True)
    page.write_text("<!-- bench:main --><!-- /bench:main -->\n<!-- bench:field --><!-- /bench:field -->\n")
    bench("report", tmp_path, "--checkout", tmp_path)
    assert all(f"| {name} |" in page.read_text("utf-8") for name in names)
    assert {chart.name for chart in page.parent.glob("*.svg")} == {"overview.svg", "layers.svg", "other-work.svg"}


@pytest.mark.parametrize(
    "line",
    [f"{op} float32 last 2x3x9x11 {'o=4' if op.startswith('adaptive') else 'k=3 s=2'}" for op in CHANNEL_OPS]
    + [f"{op} float32 F 9x11 k=3 s=2 p=1" for op in ARRAY_OPS],
)
def test_the_check_tells_a_right_result_from_a_wrong_one(line):
    case = Case.parse(line)
    result = bound_call(fastpool, case, case.input(), case.grad_output)()
    values, *indices = result if isinstance(result, tuple) else (result,)
    for strict in True, False:
        assert check.is_right(case, result, strict=strict)
    values[(-1,) * values.ndim] += 0.01
    for strict in True, False:
        assert not check.is_right(case, (values, *indices), strict=strict)

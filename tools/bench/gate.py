"""How often `loopsnoop gate` is wrong on a crowded machine, beside a gate on monitorEventLoopDelay.

Usage: gate.py [--runs N] [--gates N] [NODE]. With two CPU hogs running, it records N runs each of a
baseline, the same program again, one with a 30 ms block added, and one with 25% more work, in
turns. Each gate then compares 10 runs with the 10 baseline runs that were made beside them. With
10 runs for each gate, no two gates share a run; with fewer, they draw from the same ones.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
LOOPSNOOP = str(HERE.parents[1] / "build/loopsnoop")
VARIANTS = {"baseline": "same", "unchanged": "same", "30 ms block": "block", "25% slower": "slow"}
HOGS = 2
RUNS_PER_GATE = 10
TOLERANCE = 0.1
SIGNIFICANCE = 0.005  # as loopsnoop's, for each of two metrics
DELAY_LIMIT_NS = 20_000_000  # above the program's own tasks, and below the added block


@dataclass
class Run:
    recording: str
    delay: dict[str, float]


Gate = Callable[[list[Run], list[Run]], bool]


@contextmanager
def hogs() -> Iterator[None]:
    """The program and the hogs share two CPUs, however many the machine has."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:HOGS])
    with ExitStack() as stack:
        for _ in range(HOGS):
            hog = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(hog.kill)
        yield


def record(node: str, variant: str, path: str) -> Run:
    printed = subprocess.check_output(
        [LOOPSNOOP, "record", "--no-profile", "-o", path, "--", node, HERE / "gated.js", variant])
    return Run(path, json.loads(printed))


def loopsnoop_gate(*options: str) -> Gate:
    def fails(before: list[Run], after: list[Run]) -> bool:
        files = [f"--baseline={run.recording}" for run in before]
        files += [f"--recording={run.recording}" for run in after]
        gate = subprocess.run([LOOPSNOOP, "gate", *options, *files], capture_output=True, text=True)
        if gate.returncode not in (0, 1):
            raise SystemExit(gate.stdout + gate.stderr)
        return gate.returncode == 1

    return fails


@cache
def rank_sums() -> list[int]:
    ranks = range(2 * RUNS_PER_GATE)
    return [sum(chosen) for chosen in itertools.combinations(ranks, RUNS_PER_GATE)]


def is_worse(before: list[float], after: list[float]) -> bool:
    ranked = sorted(before + after)
    observed = sum(ranked.index(value) for value in after)
    p = sum(total >= observed for total in rank_sums()) / len(rank_sums())
    limit = statistics.median(before) * (1 + TOLERANCE)
    return p <= SIGNIFICANCE and statistics.median(after) > limit


def delay_comparison(before: list[Run], after: list[Run]) -> bool:
    return any(
        is_worse([run.delay[name] for run in before], [run.delay[name] for run in after])
        for name in ("max", "mean"))


def delay_limit(before: list[Run], after: list[Run]) -> bool:
    return after[0].delay["max"] > DELAY_LIMIT_NS


GATES: dict[str, Gate] = {
    "loopsnoop gate": loopsnoop_gate(),
    "loopsnoop gate --count-cpu-wait": loopsnoop_gate("--count-cpu-wait"),
    "monitorEventLoopDelay, the same test": delay_comparison,
    "monitorEventLoopDelay, one run, max 20 ms": delay_limit,
}


def choose_runs(runs: int, gates: int) -> list[list[int]]:
    if runs >= gates * RUNS_PER_GATE:
        return [list(range(n * RUNS_PER_GATE, (n + 1) * RUNS_PER_GATE)) for n in range(gates)]
    seeded = random.Random(1)
    return [seeded.sample(range(runs), RUNS_PER_GATE) for _ in range(gates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("node", nargs="?", default="node")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--gates", type=int, default=100)
    options = parser.parse_args()
    runs: dict[str, list[Run]] = {name: [] for name in VARIANTS}

    with tempfile.TemporaryDirectory() as folder:
        with hogs():
            for number, name in itertools.product(range(options.runs), VARIANTS):
                runs[name].append(record(options.node, VARIANTS[name], f"{folder}/{name}{number}"))

        baseline = runs.pop("baseline")
        choices = choose_runs(options.runs, options.gates)
        print(f"Failures in {options.gates} gates, from {options.runs} runs of each program\n")
        print("| Gate |", " | ".join(runs), "|\n|---|---|---|---|")
        for name, fails in GATES.items():
            counts = [
                sum(fails([baseline[i] for i in chosen], [after[i] for i in chosen])
                    for chosen in choices)
                for after in runs.values()]
            print(f"| {name} |", " | ".join(map(str, counts)), "|", flush=True)


if __name__ == "__main__":
    main()

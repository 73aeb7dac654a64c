"""What each verb takes to run, live and from a recording, at a usual size and at ten times that.

Usage: verbs.py [NODE]. A live verb watches for five seconds, which its wall time leaves out.
Recordings have intervals of 50 ms, so that 15 seconds make as many as ten minutes do by default.
"""

import os
import pty
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from why import LOOPSNOOP, ROOT, started

PROCESSES = 4
WATCH_SECONDS = 5
RECORD_SECONDS = 15
ROUNDS = 3

GATE = "gate --max lag.p99=1h"
LIVE = ["stat", "stalls", "flame", "record", "report", GATE, "top", "serve --listen 127.0.0.1:0"]
REPLAYED = ["stat", "stat -i 50ms --json", "why", "stalls", "flame", "flame --format pprof",
            "report", "report --format trace", GATE]


def discard(terminal: int) -> None:
    try:
        while os.read(terminal, 65536):
            pass
    except OSError:  # its other end is closed
        os.close(terminal)


def run_once(words: list[str]) -> tuple[float, float, float]:
    """Returns its wall and CPU time in milliseconds, and its peak memory in megabytes."""
    ours, theirs = pty.openpty()
    threading.Thread(target=discard, args=(ours,), daemon=True).start()
    began = time.perf_counter()
    child = subprocess.Popen([LOOPSNOOP, *words], stdin=theirs, stdout=theirs, stderr=theirs,
                             env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"loopsnoop {' '.join(words)} failed")
    wall = time.perf_counter() - began - (WATCH_SECONDS if "-d" in words else 0)
    return 1000 * wall, 1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024


def cell(verb: str, source: str, output: Path) -> str:
    words = f"{verb} {source}".split() + ([] if verb in ("top", "check") else ["-o", str(output)])
    rounds = [run_once(words) for _ in range(1 if "-d" in words else ROUNDS)]
    wall, cpu, memory = (statistics.median(column) for column in zip(*rounds))
    return f"{wall:8,.0f} {cpu:6,.0f} {memory:4.0f}"


def show(title: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"\n{title:28}" + "".join(f"{name:>22}" for name in columns))
    print(" " * 28 + f"{'wall ms':>10} {'CPU ms':>6} {'MB':>4}" * len(columns))
    for verb in next(iter(columns.values())):
        print(f"{verb:28}" + "".join(f"{cells[verb]:>22}" for cells in columns.values()))


def main() -> None:
    node = sys.argv[1] if len(sys.argv) > 1 else "node"
    live, replayed = {}, {}

    with tempfile.TemporaryDirectory() as folder:
        output, recording = Path(folder, "output"), Path(folder, "run.lsr")
        for processes, lengths in (PROCESSES, [1, 10]), (10 * PROCESSES, [1]):
            with started(node, ROOT / "tools/bench/service.js", processes) as pid:
                live[f"{processes} processes"] = {
                    "check": cell("check", "", output),
                    "why": cell("why", f"-p {pid}", output),
                    **{verb: cell(verb, f"-p {pid} -d {WATCH_SECONDS}s", output) for verb in LIVE},
                }
                for length in lengths:
                    seconds = length * RECORD_SECONDS
                    run_once(f"record -i 50ms -p {pid} -d {seconds}s -o {recording}".split())
                    size = f"{processes} x {seconds} s, {recording.stat().st_size / 1e6:.1f} MB"
                    replayed[size] = {verb: cell(verb, f"-r {recording}", output)
                                      for verb in REPLAYED}
    show("Live", live)
    show("From a recording", replayed)


if __name__ == "__main__":
    main()

"""What each verb takes from a saturated hello-world Node server, beside `node --cpu-prof`.

The server has one CPU, and wrk and the tracer have another. Many short runs take turns, each
between two without a tracer. "nothing" is the control: it shows what the noise alone gives.
"""

import argparse
import os
import re
import signal
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CPUS = sorted(os.sched_getaffinity(0))
VERBS = ["stat", "stalls", "flame"]


class Server:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout
        self.pid = process.pid
        self.url = f"http://127.0.0.1:{int(process.stdout.readline())}/"

    def requests_per_second(self) -> float:
        report = subprocess.check_output(["wrk", "-t1", "-c64", "-d1s", self.url], text=True)
        return float(re.findall(r"Requests/sec: +([\d.]+)", report)[0])


@contextmanager
def serving(node: str, *options: str) -> Iterator[Server]:
    command = ["taskset", "-c", str(CPUS[-1]), node, *options, str(ROOT / "tools/bench/hello.js")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            server = Server(process)
            server.requests_per_second()  # so that its code is compiled
            yield server
        finally:
            process.kill()


@contextmanager
def traced(verb: str, server: Server) -> Iterator[None]:
    if verb not in VERBS:
        yield
        return
    command = [str(ROOT / "build/loopsnoop"), verb, "-v", "-o", os.devnull, "-p", str(server.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        assert tracer.stderr
        if not any(line.startswith("Watching") for line in tracer.stderr):
            raise SystemExit(f"loopsnoop {verb} failed")
        try:
            yield
        finally:
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()


def cost_of_profiler(node: str, folder: str) -> float:
    """The profiler cannot be switched off, so this takes a new pair of servers each time."""
    with serving(node) as plain:
        before = plain.requests_per_second()
        with serving(node, "--cpu-prof", f"--cpu-prof-dir={folder}") as profiled:
            rate = profiled.requests_per_second()
        return 1 - rate / statistics.fmean([before, plain.requests_per_second()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("node", nargs="?", default="node")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {CPUS[0]})
    costs: dict[str, list[float]] = {name: [] for name in ["nothing", *VERBS, "node --cpu-prof"]}

    with serving(arguments.node) as server, tempfile.TemporaryDirectory() as folder:
        rates = []
        for _ in range(arguments.rounds):
            rates.append(server.requests_per_second())
            for name in ["nothing", *VERBS]:
                with traced(name, server):
                    rate = server.requests_per_second()
                rates.append(server.requests_per_second())
                costs[name].append(1 - rate / statistics.fmean(rates[-2:]))
            costs["node --cpu-prof"].append(cost_of_profiler(arguments.node, folder))

    print(f"Throughput lost, of {statistics.median(rates):,.0f} requests/s: median (quartiles)")
    for name, shares in costs.items():
        low, median, high = statistics.quantiles(shares, n=4)
        print(f"  {name:<18}{median:>7.1%}  ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()

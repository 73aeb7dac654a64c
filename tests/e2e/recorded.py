"""Helpers for tests that make, take apart and change recordings."""

import gzip
import json
from pathlib import Path

from harness import loopsnoop
from observing import PROGRAMS

INCIDENT = PROGRAMS / "incident.js"
HOSTILE_NAME = '</script><img src=x onerror=alert(1)>&"|`'

# incident.js with a stall of 200 ms, from `record -i 250ms -d 3s --trace`. Never change them.
FORMAT_1 = Path(__file__).resolve().parent / "recordings/format-1.lsr"
FORMAT_2 = FORMAT_1.with_name("format-2.lsr")


def record(path, *arguments):
    """Returns the last line of the command, as JSON."""
    run = loopsnoop("record", "-o", path, *arguments)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


def read(verb, path, *options):
    run = loopsnoop(verb, "-r", path, *options)
    assert run.returncode == 0, run.stderr
    return run.stdout


def entries_of(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def of_kind(entries, kind):
    return [entry[kind] for entry in entries if kind in entry]


def save(path, entries):
    lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries]
    path.write_bytes(gzip.compress("".join(lines).encode(), 1))
    return path

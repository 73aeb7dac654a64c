"""Whatever happens to the collector or its target, the target is unharmed and nothing hangs."""

import http.client
import os
import random
import re
import signal
import threading
import time
from pathlib import Path

import pytest

from harness import BUILD, LOOPSNOOP, ROOT, wait_until
from observing import PROGRAMS, PYTHON, Watch, ask, only_loop, process_state, start_actor, within

VERBS = [["stat", "--budget", "off"], ["stalls"], ["flame"]]

# Long enough to reach from loading the programs into the watch itself.
ATTACH_SECONDS = 0.4


def code_of(pid):
    """The code that came from its files. Breakpoints would be in it."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"(\w+)-(\w+) r-xp .*/(?:node|libuv\S*)\n",
                                     Path(f"/proc/{pid}/maps").read_text()):
            memory.seek(int(start, 16))
            yield memory.read(int(end, 16) - int(start, 16))


def test_a_server_survives_collectors_that_are_killed_at_random(spawn, any_node):
    server = spawn(any_node, ROOT / "tools/bench/hello.js")
    client = http.client.HTTPConnection("127.0.0.1", int(server.stdout.line()))
    code = list(code_of(server.pid))
    chance, done, replies = random.Random(1), threading.Event(), []

    def load():
        while not done.is_set():
            client.request("GET", "/")
            replies.append(client.getresponse().read())

    loader = threading.Thread(target=load)
    loader.start()
    try:
        for _ in range(24):
            collector = spawn(LOOPSNOOP, *chance.choice(VERBS), "-p", server.pid)
            time.sleep(chance.uniform(0, ATTACH_SECONDS))
            collector.process.send_signal(signal.SIGKILL)
            assert collector.wait() == -signal.SIGKILL
        assert loader.is_alive()
    finally:
        done.set()
        loader.join()

    assert set(replies) == {b"hello\n"}
    assert code and list(code_of(server.pid)) == code


@pytest.mark.parametrize("change", [
    "os._exit(0)", "os.execv('/bin/true', ['true'])", "os.fork() and os._exit(0)",
    "loop.stop()", "os.kill(os.getpid(), 19)",
])
def test_a_target_that_changes_during_attach(spawn, change):
    chance = random.Random(change)
    for verb in VERBS:
        target = spawn(PYTHON, "-c", f"""if True:
            import os, uvloop
            loop = uvloop.new_event_loop()
            loop.call_soon(lambda: print("ready", flush=True))
            loop.call_later({chance.uniform(0, ATTACH_SECONDS)}, lambda: {change})
            loop.run_forever()""")
        target.stdout.expect("ready")
        collector = spawn(LOOPSNOOP, *verb, "-p", target.pid, "-d", "300ms")

        assert collector.wait() in (0, 3)
        assert all(line.startswith("loopsnoop: ") for line in collector.stderr.rest().splitlines())


@pytest.mark.needs_symbols
@pytest.mark.parametrize("runtime", ["node", "libloop"])
def test_one_collector_leaving_does_not_disturb_another(spawn, any_node, runtime):
    program = [any_node, PROGRAMS / "actor.js"] if runtime == "node" else [BUILD / "tests/actor"]
    command = "block poll" if runtime == "node" else "block"
    actor = start_actor(spawn, *program)
    ask(actor, f"{command} 1")
    leaving, staying = Watch(spawn, actor.pid), Watch(spawn, actor.pid)
    leaving.finish()
    truth = ask(actor, f"{command} 300")
    ask(actor, f"{command} 0")

    assert only_loop(staying.finish())["phases"]["poll"]["max"] == within(truth, 0.02)


@pytest.mark.needs_symbols
def test_ctrl_z_takes_the_probes_off_first(spawn, any_node):
    actor = start_actor(spawn, any_node, PROGRAMS / "actor.js")
    code = list(code_of(actor.pid))
    # The kernel discards Ctrl-Z unless the job's parent is in its session, as a shell is.
    shell = spawn("bash", "-c", 'set -m; "$@" & echo $!; read -r', "", LOOPSNOOP, "stat", "-v",
                  "-d", "60s", "-p", actor.pid)
    collector = int(shell.stdout.line())
    shell.stderr.expect("Watching process")
    try:
        assert list(code_of(actor.pid)) != code
        os.kill(collector, signal.SIGTSTP)
        wait_until(lambda: process_state(collector) == "T")
        assert list(code_of(actor.pid)) == code
        os.kill(collector, signal.SIGCONT)
        wait_until(lambda: list(code_of(actor.pid)) != code)
    finally:
        os.kill(collector, signal.SIGKILL)

"""A terminal of 80 by 24, in a tmux server of its own."""

import os
import re
import subprocess

from harness import wait_until


class Terminal:
    def __init__(self, spawn, folder, script):
        self.tmux = ["tmux", "-u", "-f", os.devnull, "-S", folder / "tmux"]
        spawn(*self.tmux, "-D")
        wait_until(lambda: subprocess.run([*self.tmux, "list-sessions"],
                                          capture_output=True).returncode == 0)
        self.run("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def run(self, *words):
        return subprocess.check_output([*self.tmux, *words], text=True)

    def press(self, *keys):
        self.run("send-keys", *keys)

    def text(self):
        return self.run("capture-pane", "-p")

    def expect(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text(), re.MULTILINE))

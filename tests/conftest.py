import os
import shutil
import subprocess

import pytest

from harness import BUILD, Child

NODES = [shutil.which(node) or node for node in os.environ.get("NODES", "").split() or ["node"]]

os.environ["PATH"] = f"{BUILD}/deps/bin:{os.environ['PATH']}:/usr/sbin"

# The tests run as root throughout, even when sudo started them.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)


def has_stripped_libuv(node):
    """Debian's and Ubuntu's own Node has, so loopsnoop can show no phases there."""
    libraries = subprocess.run(["ldd", node], capture_output=True, text=True).stdout.split()
    holder = next((word for word in libraries if "/libuv.so" in word), node)
    return b" .symtab " not in subprocess.check_output(["readelf", "-SW", holder])


def checked_node(request, node):
    if request.node.get_closest_marker("needs_symbols") and has_stripped_libuv(node):
        assert not os.environ.get("CI"), "CI must run every test"
        pytest.skip(f"the libuv of {node} is stripped")
    return node


@pytest.fixture(params=NODES)
def node(request):
    """Each Node binary in $NODES."""
    return checked_node(request, request.param)


@pytest.fixture
def any_node(request):
    """One Node binary, for tests that do not depend on its version."""
    return checked_node(request, NODES[0])


@pytest.fixture
def spawn():
    """Starts programs, and ends them and their children after the test."""
    children = []

    def start(*command, **options):
        children.append(Child(command, **options))
        return children[-1]

    yield start
    for child in reversed(children):
        child.end()

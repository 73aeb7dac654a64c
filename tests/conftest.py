import os
import shutil

import pytest

from harness import Child

NODES = [shutil.which(node) or node for node in os.environ.get("NODES", "").split() or ["node"]]

# The tests run as root throughout, even when sudo started them.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)


@pytest.fixture(params=NODES)
def node(request):
    """Each Node binary in $NODES."""
    return request.param


@pytest.fixture
def any_node():
    """One Node binary, for tests that do not depend on its version."""
    return NODES[0]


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

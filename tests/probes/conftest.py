import pytest

from tests.probes.nodes import FakeNode


@pytest.fixture
def node(tmp_path):
    return FakeNode(tmp_path)

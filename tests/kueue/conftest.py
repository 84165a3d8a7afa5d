import pytest

from tests.rig import Rig
from tests.rig.kubernetes import KubeApi


@pytest.fixture(scope="package")
def api():
    with Rig(1) as rig:
        server = KubeApi(rig.hosts[0])
        with server.admin:
            yield server

import pytest

from clusterhub.errors import Forbidden
from clusterhub.models import Cluster, Run
from clusterhub.services.clusters.nodes import exclude_nodes
from clusterhub.services.setup import start_setup
from clusterhub.services.status import update_status


@pytest.fixture
def cluster(admin):
    cluster = Cluster.objects.create(environment=admin.environment, name="c", hub_account=True)
    for host in ("a", "b"):
        cluster.nodes.create(host=host, status="up")
    return cluster


def status_after(cluster, status, kind="test", hosts=("a", "b"), full=True, **fields):
    shared = {"environment": cluster.environment, "cluster": cluster}
    Run.objects.create(kind=kind, status=status, hosts=hosts, full=full, **shared, **fields)
    update_status(cluster)
    return cluster.status


def test_only_a_full_test_condemns_or_clears(cluster):
    assert status_after(cluster, "failed", full=False) == "ready"
    assert status_after(cluster, "failed", interrupted=True) == "ready"
    assert status_after(cluster, "failed") == "degraded"
    assert status_after(cluster, "passed", full=False) == "degraded"
    assert status_after(cluster, "passed") == "ready"


def test_a_pass_without_a_machine_does_not_clear_it(admin, cluster):
    status_after(cluster, "failed")
    exclude_nodes.call(admin, {"id": "c", "hosts": "b"})
    assert status_after(cluster, "passed", hosts=["a"]) == "ready"
    assert exclude_nodes.call(admin, {"id": "c", "hosts": "b", "excluded": False}).status == "degraded"
    cluster.nodes.create(host="new", status="up")
    assert status_after(cluster, "passed") == "ready" and "did not include new" in cluster.status_reason


def test_a_failed_set_up_stands_until_a_full_test_passes(cluster):
    assert status_after(cluster, "failed", kind="setup", interrupted=True) == "ready"
    assert status_after(cluster, "failed", kind="setup") == "failed"
    assert status_after(cluster, "passed", full=False) == "failed"
    assert status_after(cluster, "passed") == "ready"


def test_set_up_under_the_hub_accounts_keys_is_the_administrators_alone(admin, cluster):
    with pytest.raises(Forbidden):
        start_setup.call(admin, {"id": "c"})

import json
import subprocess
import sys

import pytest

from clusterhub.errors import Forbidden, HubError, Invalid
from clusterhub.remote.kubernetes import NAMESPACES, NODES, Kubernetes, Resource, client, local_access
from tests.rig import free_port
from tests.rig.kubernetes import NOBODY

CONFIG_MAPS = Resource("configmaps", "ConfigMap")


def kubeconfig(cluster=None, user=None):
    return json.dumps(
        {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": f"https://127.0.0.1:{free_port()}", **(cluster or {})}}],
            "users": [{"name": "a", "user": user or {"token": "t"}}, {"name": "unused", "user": {"exec": {}}}],
        }
    )


@pytest.mark.parametrize(
    ("cluster", "user", "reason"),
    [
        ({}, {"exec": {"command": "true"}}, "runs a program (exec)"),
        ({}, {"auth-provider": {"name": "gcp"}}, "runs a program (auth-provider)"),
        ({}, {"tokenFile": "token"}, "names a local file (tokenFile)"),
        ({}, {"client-key": "key"}, "names a local file (client-key)"),
        ({"certificate-authority": "ca"}, None, "names a local file (certificate-authority)"),
        ({}, {"plugin": "x"}, "has a setting that is not known to be safe (plugin)"),
    ],
)
def test_local_access_is_for_the_administrator(cluster, user, reason):
    text = kubeconfig(cluster, user)
    assert local_access(text) == reason
    with pytest.raises(Forbidden, match="instance administrator"):
        Kubernetes(text)


def test_only_the_current_context_is_judged_and_used():
    assert local_access(kubeconfig()) is None
    with Kubernetes(kubeconfig()) as kube:
        file = kube.kubeconfig_file()
        assert "exec" not in file.read_text()
    assert not file.exists()


def test_the_hub_accounts_own_kubeconfig_is_for_the_administrator():
    with pytest.raises(Forbidden):
        Kubernetes(None)


@pytest.mark.parametrize(
    "text",
    ["", "words", "a: [", "contexts: 3", kubeconfig({"server": "file:///x"}), kubeconfig(user={"token": "REDACTED"})],
    ids=["empty", "words", "broken", "wrong type", "no web address", "printed without --raw"],
)
def test_a_malformed_kubeconfig_is_named(text):
    with pytest.raises(Invalid, match="kubeconfig"):
        local_access(text)


def test_importing_does_not_load_the_official_client():
    script = "import sys, clusterhub.remote.kubernetes; sys.exit('kubernetes' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def failure(text):
    with Kubernetes(text) as kube, pytest.raises(HubError) as raised:
        list(kube.list(NODES))
    return raised.value


def test_each_failure_has_its_own_error(api):
    assert failure(kubeconfig()).code == "kubernetes_unreachable"
    assert "certificate" in failure(kubeconfig({"server": f"https://127.0.0.1:{api.port}"})).message
    assert failure(api.kubeconfig("expired")).code == "kubernetes_login_denied"
    assert "two" not in str(failure(api.kubeconfig("one\ntwo")))
    forbidden = failure(api.kubeconfig(NOBODY))
    assert (forbidden.code, "list nodes" in forbidden.message) == ("kubernetes_forbidden", True)


def test_lists_are_paged_and_objects_can_be_written(api, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    for number in range(5):
        api.admin.create(CONFIG_MAPS, {"metadata": {"name": f"page-{number}", "labels": {"paged": "yes"}}}, "default")
    api.admin.patch(CONFIG_MAPS, "page-0", {"data": {"a": "b"}}, "default")
    for _ in range(2):
        api.admin.delete(CONFIG_MAPS, "page-1", "default", grace_seconds=0)
    found = list(api.admin.list(CONFIG_MAPS, labels="paged=yes"))
    assert [item["metadata"]["name"] for item in found] == ["page-0", "page-2", "page-3", "page-4"]
    assert (found[0]["kind"], found[0]["data"]) == ("ConfigMap", {"a": "b"})


def test_a_name_cannot_reach_another_path(api):
    with pytest.raises(HubError):
        api.admin.get(NAMESPACES, "..")
    with pytest.raises(HubError, match="may not contain"):
        api.admin.get(NAMESPACES, "a%b")
    assert api.admin.get(NAMESPACES, "default?x") is None
    assert api.admin.discover("absent.example") == {}

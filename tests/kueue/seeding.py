"""Puts objects into the real API server, which checks them against Kueue's schemas."""

import copy

from clusterhub.kueue.objects import GROUP
from clusterhub.remote.kubernetes import NAMESPACES, NODES, PODS, Resource
from tests.rig import wait_until

_BUILT_IN = [NAMESPACES, NODES, PODS, Resource("jobs", "Job", "batch")]
_BUILT_IN += [Resource(f"{kind.lower()}s", kind) for kind in ("Secret", "ConfigMap", "Event")]


def install_kueue(api, corpus):
    files = list((corpus / "kueue/crds").glob("*.yaml"))
    api.kubectl("apply --server-side -f -", input="\n---\n".join(file.read_text() for file in files))
    wait_until(lambda: [each.version for each in api.admin.discover(GROUP).values()] == ["v1beta2"] * len(files))


def seed(api, objects):
    """The server gives out UIDs of its own, so owners must come before what they own."""
    resources = {resource.kind: resource for resource in _BUILT_IN} | api.admin.discover(GROUP)
    uids = {}
    for item in copy.deepcopy(objects):
        resource, metadata, status = resources[item["kind"]], item["metadata"], item.pop("status", None)
        for reference in [*metadata.get("ownerReferences", []), *filter(None, [item.get("involvedObject")])]:
            reference["uid"] = uids[reference["uid"]]
        old, namespace = metadata.pop("uid"), metadata.get("namespace")
        uids[old] = api.admin.create(resource, item, namespace)["metadata"]["uid"]
        if status:
            api.admin.patch(resource, metadata["name"], {"status": status}, namespace, status=True)

from datetime import UTC, datetime

import pytest

from clusterhub.errors import Invalid
from clusterhub.probes.inspection import Address, Inspection, Port
from clusterhub.probes.peers import candidate_networks


def cluster(*interfaces, dialled="eth0", rates=None, rdma=False):
    """Each interface is "name address/prefix", where {n} stands for the node's number."""
    nodes = {}
    for n in (1, 2, 3):
        parts = [text.format(n=n).replace("/", " ").split() for text in interfaces]
        ports = [
            Port(name=name, interface=name, kind="ethernet", active=True, state="up", rate_gbit_s=rate)
            for name, rate in (rates or {}).items()
        ]
        nodes[f"gpu-{n}"] = Inspection(
            observed_at=datetime.now(UTC),
            hostname=f"gpu-{n}",
            addresses=[Address(interface=name, address=address, prefix=prefix) for name, address, prefix in parts],
            ports=ports + [Port(name="mlx5_0", kind="infiniband", active=True, state="ACTIVE")] * rdma,
            default_interface=dialled,
            ssh_address=next(address for name, address, _ in parts if name == dialled),
        )
    return nodes


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (cluster("eth0 10.0.0.{n}/24"), "10.0.0.2"),
        (cluster("eth0 8.8.8.{n}/24", "eth1 10.1.0.{n}/24"), "10.1.0.2"),
        (cluster("eth0 10.0.0.{n}/24", "eth1 10.1.0.{n}/24"), "10.1.0.2"),
        (cluster("eth0 10.0.0.{n}/24", "docker0 172.17.0.{n}/16", "enx01 192.168.9.1/24"), "10.0.0.2"),
        (cluster("eth0 10.128.0.{n}/32", "tailscale0 100.64.0.{n}/10"), "10.128.0.2"),
        (cluster("eth0 10.{n}.0.5/24", "eth0 fd00::{n}/64"), "10.2.0.5"),
        (cluster("eth0 10.0.0.{n}/24", "eth1 10.1.0.{n}/24", rates={"eth0": 100, "eth1": 1}), "10.0.0.2"),
        (cluster("eth0 10.0.0.{n}/24", "rail0 10.1.0.{n}/24", rates={"rail0": 400}, rdma=True), "10.0.0.2"),
        (cluster("eth0 10.0.0.{n}/24", "enp{n}s0 10.1.0.{n}/24"), "10.1.0.2"),
    ],
)
def test_the_likeliest_network_comes_first(nodes, expected):
    assert candidate_networks(nodes)[0]["gpu-2"].address == expected


def test_machines_that_each_have_the_same_private_address_share_no_network():
    assert candidate_networks(cluster("eth0 172.17.0.2/16")) == []


def test_an_admins_choice_is_followed_or_explained():
    nodes = cluster("eth0 10.0.0.{n}/24", "eth1 10.1.0.{n}/24")
    assert [network["gpu-3"].address for network in candidate_networks(nodes, "eth0")] == ["10.0.0.3"]
    with pytest.raises(Invalid, match=r"no address on ib0 on gpu-\[1-3\].*eth0, eth1"):
        candidate_networks(nodes, "ib0")

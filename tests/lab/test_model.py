"""The simulated nccl-tests, read by the hub's own parser."""

import subprocess

import pytest

from clusterhub.lab import Machine, Site
from clusterhub.nccl.logs import LogParser

MACHINES = [
    *(Machine(name) for name in "abcd"),
    Machine("slow", network_speed=0.5),
    Machine("weak", weak_rails=(3,)),
    Machine("far", switch=1),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    for machine in MACHINES:
        site.write(machine)
    return site


def sweep(site, hosts, ranks=8, collective="all_reduce", **env):
    hosts = hosts.split()
    command = (
        f"mpirun -np {len(hosts) * ranks} -H {','.join(f'{host}:{ranks}' for host in hosts)} "
        f'"$SYSROOT/opt/nccl-tests/build/{collective}_perf" -b 1K -e 8G -f 2 -g 1'
    )
    parser = LogParser()
    parser.feed(subprocess.check_output(["/bin/sh", "-c", command], env=site.environment(hosts[0]) | env))
    (run,) = parser.close().runs
    assert (run.collective, run.ranks, run.complete) == (collective, len(hosts) * ranks, True)
    return run


@pytest.mark.parametrize(
    ("hosts", "options", "gb_s"),
    [
        ("a", {}, 480),
        ("a", {"NCCL_NVLS_ENABLE": "0"}, 367),
        ("a b", {}, 480),
        ("a b", {"NCCL_ALGO": "Ring"}, 367),
        ("a b c d", {}, 367),
        ("a b c d", {"NCCL_IB_HCA": "^=mlx5_0,mlx5_1"}, 276),
        ("a b c d", {"NCCL_IB_DISABLE": "1"}, 3.2),
        ("a b c d", {"collective": "all_gather"}, 367),
        ("a b c d", {"collective": "sendrecv"}, 46),
        ("slow", {}, 480),
        ("a b c slow", {}, 184),
        ("a far", {"NCCL_ALGO": "Ring"}, 184),
        ("a weak", {"ranks": 1, "NCCL_TESTS_DEVICE": "2"}, 46),
        ("a weak", {"ranks": 1, "NCCL_TESTS_DEVICE": "3"}, 23),
    ],
)
def test_the_peak_follows_the_nodes_the_collective_and_the_variables(site, hosts, options, gb_s):
    assert sweep(site, hosts, **options).peak_busbw_gb_s == pytest.approx(gb_s, rel=0.04)


def test_bandwidth_grows_with_size_as_published_curves_do(site):
    by_size = {row.size_bytes: row.busbw_gb_s for row in sweep(site, "a b").sizes}
    assert by_size[2**10] < 0.1
    assert by_size[2**27] == pytest.approx(289, rel=0.1)

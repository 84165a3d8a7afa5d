"""What is found on a node, and the engine and environment that follow from it."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.nccl.commands import shown
from clusterhub.nccl.engines import nccl_tests
from clusterhub.nccl.engines.choice import against_nccl_tests, against_pytorch
from clusterhub.nccl.pacing import Sweep
from clusterhub.nccl.site import Member, Settings, Site
from clusterhub.nccl.toolchain import parse_toolchain
from clusterhub.services.execution.survey import read_toolchain
from tests.rig import Sshd, torch_python

BUILD = "build /opt/t/all_reduce_perf\nplace /opt/t/all_reduce_perf\nbinary all_reduce_perf\n"
WORKING = f"{BUILD}libmpi /lib/libmpi.so.40\nstarts\nmpirun 4.1.4 /usr/bin/mpirun\n"
SWEEP = Sweep(min_bytes=8, max_bytes=1 << 33)


def members(*outputs):
    return tuple(
        Member(host=f"n{n}", gpus=8, address=f"10.0.0.{n}", interface="eth0", toolchain=parse_toolchain(output))
        for n, output in enumerate(outputs, 1)
    )


@pytest.fixture
def node(tmp_path):
    with Sshd(tmp_path / "node") as server:
        server.add_profile(f"export SYSROOT={tmp_path}")
        yield server


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_a_build_whose_mpi_is_off_the_library_path_is_found_with_it(node, tmp_path):
    mpi = tmp_path / "opt/amazon/openmpi"
    put(tmp_path / "opt/nccl-tests/build/all_reduce_perf", "#!/bin/sh\necho USAGE")
    put(mpi / "lib/libmpi.so.40", "")
    put(mpi / "bin/mpirun", "#!/bin/sh\necho 'mpirun (Open MPI) 4.1.7'")
    put(tmp_path / "etc/nccl.conf", "# Vendor's\nNCCL_IB_TC=41\nNCCL_ALGO=Tree\n")
    node.install(
        "ldd",
        '#!/bin/sh\n[ "$LD_LIBRARY_PATH" ] && at="$LD_LIBRARY_PATH/libmpi.so.40 (0x1)" || at="not found"\n'
        'printf "\\tlibmpi.so.40 => $at\\n\\tlibnccl.so.2 => /libnccl.so.2.27.3 (0x2)\\n"',
    )
    node.add_profile("export NCCL_ALGO=Ring AWS_SECRET_ACCESS_KEY=hidden")
    toolchain = read_toolchain(node.shell(), Settings(python="none"))
    build = toolchain.nccl_tests
    assert (build.mpi, build.problem, build.nccl_version) == (True, "", "2.27.3")
    assert (build.library_path, toolchain.mpirun.path) == (f"{mpi}/lib", f"{mpi}/bin/mpirun")
    assert toolchain.settings == {"NCCL_IB_TC": "41", "NCCL_ALGO": "Ring"}
    assert toolchain.pytorch is None


def test_real_pytorch_is_described(node):
    torch = read_toolchain(node.shell(), Settings(python=torch_python()), thorough=True).pytorch
    assert (torch.python, torch.version[:2], torch.gpus, torch.problem) == (torch_python(), "2.", 0, "")


def test_a_pytorch_that_does_not_import_says_why(node, tmp_path):
    put(tmp_path / "torch/version.py", "__version__ = '2.4.0'\ncuda = '12.1'")
    put(tmp_path / "torch/__init__.py", "raise ImportError('libcudnn.so.9 is missing')")
    settings = Settings(python=torch_python(), env={"PYTHONPATH": str(tmp_path)})
    assert "libcudnn.so.9" in read_toolchain(node.shell(), settings, thorough=True).pytorch.problem


@given(st.lists(st.tuples(st.sampled_from(["build", "python", "torch", "mpirun", "setting", "libnccl"]), st.text())))
def test_any_output_parses(lines):
    toolchain = parse_toolchain("\n".join(map(" ".join, lines)))
    assert toolchain.nccl_tests is None or toolchain.nccl_tests.problem


@pytest.mark.parametrize(
    ("second", "code"),
    [
        (WORKING, None),
        ("", "nccl_tests_missing"),
        (f"{BUILD}starts", "built_without_mpi"),
        (f"{BUILD}missing libmpi.so.40", "libmpi_missing"),
        (f"{BUILD}missing libnccl.so.2", "libnccl_missing"),
        (f"{BUILD}failure Illegal instruction", "nccl_tests_unusable"),
        (f"{BUILD}libmpi /lib/libmpi.so.12\nstarts", "mpirun_missing"),
        (WORKING.replace("/opt/t", "/opt/u"), "nccl_tests_missing"),
    ],
)
def test_one_node_is_enough_to_rule_out_nccl_tests(second, code):
    cause = against_nccl_tests(members(WORKING, second), "all_reduce", needs_mpirun=True)
    assert (cause and (cause.code, cause.nodes)) == (code and (code, ["n2"]))


def test_the_pytorch_that_finds_the_gpus_wins():
    too_new = 'python a\ntorch {"version": "2.11", "cuda": "13.0", "gpus": 0, "gpu_problem": "driver is too old"}\n'
    assert against_pytorch(members(too_new)).code == "driver_cuda_mismatch"
    (member,) = members(too_new + 'python b\ntorch {"version": "2.8", "cuda": "12.8", "gpus": 8}')
    assert (member.toolchain.pytorch.python, against_pytorch([member])) == ("b", None)


def test_the_interface_is_the_tests_then_the_admins_then_the_vendors_then_the_discovered_one():
    def interface(nodes, **env):
        return Site(engine="pytorch", members=nodes).environment(nodes, env).get("NCCL_SOCKET_IFNAME")

    vendor = members(*["setting NCCL_SOCKET_IFNAME=bond0"] * 2)
    assert interface(members("", "")) == "=eth0"
    assert interface(vendor) is None
    assert interface(tuple(replace(member, interface_is_set=True) for member in vendor)) == "=eth0"
    assert interface(vendor, NCCL_SOCKET_IFNAME="ib0") == "ib0"


def test_each_launcher_starts_the_same_test():
    settings = Settings(env={"NCCL_DEBUG": "WARN", "db_pwd": "s3cret"})
    site = Site(engine="nccl-tests", members=members(WORKING, WORKING), settings=settings)
    slurm = replace(site, srun=lambda hosts, tasks: ["srun", ",".join(hosts), str(tasks)])
    direct, mpirun, srun = (shown(nccl_tests.command(one, SWEEP, {})) for one in (site.among(["n1"]), site, slurm))
    assert direct.endswith("/opt/t/all_reduce_perf -b 8 -e 8G -f 2 -g 8 -n 20 -w 1 -c 1")
    assert mpirun.startswith("/usr/bin/mpirun --allow-run-as-root -np 16 -H 10.0.0.1:8,10.0.0.2:8")
    assert srun.startswith("srun n1,n2 8 env NCCL_SOCKET_IFNAME==eth0 NCCL_DEBUG=INFO 'db_pwd=***'")
    assert mpirun.endswith(srun.removeprefix("srun n1,n2 8"))


def test_mpi_gets_a_subnet_where_the_nodes_name_their_interfaces_differently():
    first, second = members(WORKING, WORKING)
    site = Site(engine="nccl-tests", members=(first, replace(second, interface="ens5")))
    assert "btl_tcp_if_include 10.0.0.0/30" in shown(nccl_tests.command(site, SWEEP, {}))

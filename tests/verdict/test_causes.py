"""Each message is in the wording of the program that prints it, old and new."""

import pytest

from clusterhub.nccl.causes import CATALOGUE
from clusterhub.nccl.logs import parse_log
from tests.verdict.logs import BANNER, HEADER, info, rank_lines, sweep

WARN = "gpu-07:41:52 [3] transport/x.cc:10 NCCL WARN "
TEST = "gpu-07: Test CUDA failure common.cu:9 "
LOADER = "all_reduce_perf: error while loading shared libraries: {}: cannot open shared object file"
COMPLETION = WARN + "NET/IB: Got completion from peer 192.0.2.9<1> with "

MESSAGES = {
    "binary_missing": [
        "bash: line 1: /opt/all_reduce_perf: No such file or directory",
        "mpirun was unable to launch the specified application as it could not access",
    ],
    "built_without_mpi": [BANNER * 2 + rank_lines(1, 1) + rank_lines(1, 1).replace("900", "901")],
    "cuda_out_of_memory": [
        TEST + "'out of memory'",
        WARN + "Cuda failure 2 'out of memory'",
        WARN + "Failed to CUDA calloc 4096 bytes",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 8.00 GiB",
    ],
    "driver_cuda_mismatch": [
        TEST + "'CUDA driver version is insufficient for CUDA runtime version'",
        TEST + "'system has unsupported display driver / cuda driver combination'",
        TEST + "'forward compatibility was attempted on non supported HW'",
        "The NVIDIA driver on your system is too old (found version 11040).",
    ],
    "duplicate_gpu": [
        WARN + "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1b000",
        WARN + "Multiple Ranks are using the same GPU/Partition.",
    ],
    "efa_security_group": [
        WARN + "NET/OFI Request 0x1 completed with error. RC: 20. Error: unknown error.",
        WARN + "NET/OFI Request 0x1 (SEND) completed with error: err: 113, flags: 0",
        "libfabric:1::efa:cq: err: 5, message: Unresponsive receiver. My EFA addr",
    ],
    "fabric_manager": [
        TEST + "'system not yet initialized'",
        "RuntimeError: cudaGetDeviceCount(). Error 802: system not yet initialized",
    ],
    "gpu_busy": [
        TEST + "'CUDA-capable device(s) is/are busy or unavailable'",
        TEST + "'all CUDA-capable devices are busy or unavailable'",
    ],
    "gpu_hardware_error": [TEST + "'uncorrectable ECC error encountered'"],
    "gpu_not_supported": [WARN + "Cuda failure 'no kernel image is available for execution on the device'"],
    "gpudirect_rdma_off": [info("gpu-07", "NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'")],
    "ib_retry_exceeded": [
        WARN + "NET/IB : Got completion with error 12, opcode 0, len 0, vendor err 129",
        COMPLETION + "status=12 opcode=0 len=0 vendor err 129",
        COMPLETION + "status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0) vendor_err=129",
    ],
    "libmpi_missing": [LOADER.format("libmpi.so.40"), LOADER.format("libopen-pal.so.80")],
    "libnccl_missing": [
        LOADER.format("libnccl.so.2"),
        LOADER.format("librccl.so.1"),
        "symbol lookup error: undefined symbol: ncclCommRegister",
    ],
    "library_missing": [LOADER.format("libcudart.so.12")],
    "memlock_limit": [
        WARN + "Call to ibv_reg_mr failed",
        WARN + "Call to ibv_create_cq failed with error Cannot allocate memory",
        "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.",
    ],
    "memory_registration": [WARN + "Call to ibv_reg_mr_iova2 failed with error Bad address"],
    "mpi_missing": ["bash: line 1: orted: command not found", "sh: 1: prted: not found"],
    "mpi_wrong_interface": [
        "WARNING: Open MPI failed to TCP connect to a peer MPI process.  This",
        "[gpu-07][[1,1],2][btl_tcp_endpoint.c:6:x] received unexpected process identifier [[1,1],3]",
    ],
    "mpirun_as_root": [
        "mpirun has detected an attempt to run as root.",
        "prterun has detected an attempt to run as root.",
    ],
    "no_gpu": [TEST + "'no CUDA-capable device is detected'"],
    "nodes_unreachable": [WARN + "socketStartConnect: Connect to 192.0.2.9<4000> failed : No route to host"],
    "not_enough_slots": [
        "There are not enough slots available in the system to satisfy the 16",
        "All nodes which are allocated for this job are already filled.",
    ],
    "nvls_failure": [
        "gpu-07:1:1 [0] transport/nvls.cc:15 NCCL WARN Cuda failure 1 'invalid argument'",
        WARN + "Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152 : CUDA error 2 'out of memory'.",
    ],
    "pcie_acs": [
        WARN + "NET/IB : Got completion with error 4, opcode 0, len 0, vendor err 81",
        COMPLETION + "status=4 opcode=0 len=0 vendor err 81",
        COMPLETION + "status=IBV_WC_LOC_PROT_ERR(4) opcode=IBV_WC_SEND(0) vendor_err=81",
    ],
    "pmi_mismatch": [
        'The application appears to have been direct launched using "srun",',
        "srun: error: Couldn't find the specified plugin name for mpi/pmix looking at all files",
        "No PMIx server was reachable, but a PMI1/2 was detected.",
    ],
    "rdma_port_down": [
        WARN + "NET/IB : mlx5_3:1 Got async event : port error",
        WARN + "NET/IB : mlx5_3:1 Got async error event: port error",
    ],
    "rdma_unreachable": [WARN + "Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1"],
    "roce_gid_index": [
        WARN + "Call to ibv_modify_qp failed with error Invalid argument",
        WARN + "Call to ibv_modify_qp failed with 61 No data available, on dev mlx5_0:1, local GID index 3",
    ],
    "shm_too_small": [
        WARN + "Call to posix_fallocate failed : No space left on device",
        WARN + "Error: failed to extend /dev/shm/nccl-ab to 9637892 bytes",
    ],
    "socket_fallback": [
        info("gpu-01", "Using network IB") + info("gpu-07", "Using network Socket"),
        WARN + "NET/IB : Unable to open device mlx5_0\n" + info("gpu-07", "Using network Socket"),
    ],
    "socket_ifname": [
        WARN + "Bootstrap : no socket interface found",
        WARN + "socketStartConnect: Connect to 172.17.0.1<4000> failed : Software caused connection abort",
    ],
    "ssh_between_nodes": [
        "me@gpu-07: Permission denied (publickey).",
        "ssh: connect to host gpu-07 port 22: Connection refused",
        "ssh: Could not resolve hostname gpu-07: Name or service not known",
    ],
    "ssh_host_key": ["Host key verification failed.", "@    WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!     @"],
    "timed_out": ["gpu-07: Test timeout (60s) common.cu:9"],
    "too_many_gpus": [TEST + "'invalid device ordinal'", "Invalid number of GPUs: 8 requested but only 7 were found."],
    "unknown_option": ["USAGE: all_reduce_perf "],
    "wrong_values": [sweep(300, wrong=2), HEADER + "# Out of bounds values : 4 FAILED"],
}


def codes(text):
    return [cause.code for cause in parse_log(text).causes]


def test_every_cause_that_a_log_can_show_has_an_example():
    assert CATALOGUE.keys() - MESSAGES.keys() == {"gpu_missing", "missing_ranks", "rail_degraded"}


@pytest.mark.parametrize(
    ("code", "text"), [(code, text) for code, texts in MESSAGES.items() for text in texts], ids=lambda text: text[-30:]
)
def test_a_message_gives_its_cause_with_the_node_and_the_line(code, text):
    [cause] = parse_log(text).causes
    assert cause.code == code
    assert cause.evidence and all(line in text for line in cause.evidence)
    assert "gpu-07" not in text or cause.nodes == ["gpu-07"]


def test_the_first_cause_comes_before_the_errors_that_follow_from_it():
    follows = MESSAGES["ib_retry_exceeded"][0]
    assert codes(f"{follows}\n{MESSAGES['cuda_out_of_memory'][0]}\n") == ["cuda_out_of_memory", "ib_retry_exceeded"]


def test_a_flood_of_one_warning_hides_no_other():
    flood = "".join(f"{WARN}Connection closed by remote peer<{port}>\n" for port in range(500))
    assert codes(flood + MESSAGES["shm_too_small"][0]) == ["shm_too_small"]


def test_harmless_lines_give_no_cause():
    lines = [
        "NET/Plugin: Could not find: libnccl-net.so.",
        "NET/Plugin: libnccl-net.so: cannot open shared object file: No such file or directory",
        "Failed to initialize NET plugin IB",
        "Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/34",
        "NET/IB : No device found.",
        "Using network Socket",
    ]
    assert codes("".join(info("gpu-01", line) for line in lines)) == []


def test_warnings_that_a_run_survived_are_no_cause():
    assert codes(sweep(300, debug=MESSAGES["memlock_limit"][2] + "\n")) == []


def test_an_adapter_without_gpudirect_is_no_cause_if_it_went_unused():
    used = info("gpu-07", "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/1/GDRDMA")
    assert codes(MESSAGES["gpudirect_rdma_off"][0] + used) == []


def test_a_launch_that_fails_after_a_good_run_is_explained_but_not_held_against_that_run():
    log = parse_log(sweep(300) + "Host key verification failed.\n")
    assert ([cause.code for cause in log.causes], log.runs[0].causes) == (["ssh_host_key"], [])


def test_an_unknown_failure_keeps_its_last_relevant_lines_and_no_guess():
    trouble = "gpu-07: Test NCCL failure common.cu:9 'internal error'"
    log = parse_log(f"{BANNER}Loading modules\n{trouble}\nGoodbye\n")
    assert (log.causes, log.last_lines) == ([], [trouble])

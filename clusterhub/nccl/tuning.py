"""The variables that an operator may set for a test.

The list names each one, because a rule such as "anything that starts with NCCL_" would let in the next variable that
loads a plug-in or writes a file, and with it a way to run code on the nodes.
"""

import difflib
import re
from collections.abc import Mapping

_NAMES_BY_PREFIX = {
    "NCCL_": """
        ALGO PROTO BUFFSIZE NTHREADS MIN_NCHANNELS MAX_NCHANNELS MIN_CTAS MAX_CTAS CTA_POLICY CGA_CLUSTER_SIZE
        CHUNK_SIZE LL_BUFFSIZE LL128_BUFFSIZE LL128_NTHREADS THREAD_THRESHOLDS NCHANNELS_PER_NET_PEER NCHANNELS_PER_PEER
        MIN_P2P_NCHANNELS MAX_P2P_NCHANNELS CROSS_NIC NET NET_GDR_LEVEL NET_GDR_READ NET_GDR_C2C NET_SHARED_BUFFERS
        NET_SHARED_COMMS NET_MERGE_LEVEL NET_OVERHEAD NET_FORCE_FLUSH NET_DISABLE_INTRA GDR_FLUSH_DISABLE GDRCOPY_ENABLE
        DMABUF_ENABLE P2P_DISABLE P2P_LEVEL P2P_DIRECT_DISABLE P2P_LL_THRESHOLD P2P_NET_CHUNKSIZE P2P_NVL_CHUNKSIZE
        P2P_PCI_CHUNKSIZE P2P_PXN_LEVEL P2P_READ_ENABLE P2P_USE_CUDA_MEMCPY PXN_DISABLE PXN_C2C SHM_DISABLE
        SHM_USE_CUDA_MEMCPY NVB_DISABLE NVLS_ENABLE NVLS_CHUNKSIZE NVLS_NCHANNELS NVLSTREE_MAX_CHUNKSIZE MNNVL_ENABLE
        PAT_ENABLE COLLNET_ENABLE COLLNET_NODE_THRESHOLD CUMEM_ENABLE CUMEM_HOST_ENABLE WIN_ENABLE LOCAL_REGISTER
        GRAPH_REGISTER RUNTIME_CONNECT LAUNCH_MODE IGNORE_CPU_AFFINITY IGNORE_DISABLED_P2P RAS_ENABLE OOB_NET_ENABLE
        OOB_NET_IFNAME NSOCKS_PERTHREAD DEBUG DEBUG_SUBSYS
    """,
    "NCCL_SOCKET_": "IFNAME FAMILY NTHREADS RETRY_CNT RETRY_SLEEP_MSEC",
    "NCCL_IB_": """
        DISABLE HCA TIMEOUT RETRY_CNT GID_INDEX ADDR_FAMILY ADDR_RANGE ROCE_VERSION_NUM SL TC FIFO_TC PKEY AR_THRESHOLD
        ADAPTIVE_ROUTING QPS_PER_CONNECTION SPLIT_DATA_ON_QPS PCI_RELAXED_ORDERING MERGE_NICS MERGE_VFS ECE_ENABLE
        USE_INLINE CUDA_SUPPORT RETURN_ASYNC_EVENTS
    """,
    "FI_": "PROVIDER",
    "FI_EFA_": "USE_DEVICE_RDMA FORK_SAFE USE_HUGE_PAGE ENABLE_SHM_TRANSFER SET_CUDA_SYNC_MEMOPS",
    "OFI_NCCL_": "PROTOCOL",
    "CUDA_": "DEVICE_MAX_CONNECTIONS",
}
TUNING_VARIABLES = frozenset(prefix + name for prefix, names in _NAMES_BY_PREFIX.items() for name in names.split())

# A slash appears only in an address range, such as 10.0.0.0/8.
_VALUE = re.compile(r"(?:[\w,:;=^+. -]|(?<=[\d:])/(?=\d{1,3}\Z)){1,500}", re.ASCII)


def check_tuning(env: object) -> object:
    """The variables with their values as text. Raises ValueError for one that an operator may not set."""
    if not isinstance(env, Mapping):
        return env
    return {_check_name(str(name).strip()): _check_value(name, value) for name, value in env.items()}


def tuning_of(env: Mapping[str, str]) -> dict[str, str]:
    """The part of an environment that shapes a result. It holds no path and no secret, so every role may see it."""
    return {
        name: value for name, value in env.items() if name in TUNING_VARIABLES and not name.startswith("NCCL_DEBUG")
    }


def _check_name(name: str) -> str:
    if name in TUNING_VARIABLES:
        return name
    similar = difflib.get_close_matches(name[:60].upper(), TUNING_VARIABLES, n=1, cutoff=0.88)
    advice = f"Did you mean {similar[0]}?" if similar else "An admin can set any variable in the cluster's settings."
    raise ValueError(f"{name[:60]!r} is not a tuning variable that a test may set. {advice}")


def _check_value(name: str, value: object) -> str:
    text = str(value).strip() if type(value) in (str, int) else ""
    if not _VALUE.fullmatch(text):
        raise ValueError(f"The value of {name} must be 1 to 500 letters, digits, spaces or any of _ , : ; = ^ + . -")
    return text

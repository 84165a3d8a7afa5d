# How long a collective takes on simulated 8 x H100 nodes. The plateaus follow published figures for that hardware:
# about 480 GB/s with NVLink SHARP, 367 GB/s as a ring, and 92% of the line rate over InfiniBand.
#
# Reads: collective, nodes, per_node (ranks), first_gpu, failing[kind], and for each node i the traits nvlink[i],
# ethernet[i], leaf[i], spine[i], rails[i] and rail[i, r].
# plan() sets: transport, gpudirect, plateau (busbw in GB/s) and latency (microseconds).

function min(a, b) { return a < b ? a : b }

function bus_factor(ranks) {
    if (collective == "all_reduce") return 2 * (ranks - 1) / ranks
    return collective ~ /broadcast|sendrecv/ ? 1 : (ranks - 1) / ranks
}

# NCCL_IB_HCA lists prefixes of adapter names. A leading ^ excludes them, and = asks for whole names.
function allowed(r,    list, excluding, exact, names, k, name, found) {
    list = ENVIRON["NCCL_IB_HCA"]
    if (list == "") return 1
    excluding = sub(/^\^/, "", list)
    exact = sub(/^=/, "", list)
    for (k = split(list, names, ","); k > 0; k--) {
        name = names[k]
        sub(/:.*/, "", name)
        if (exact ? name == "mlx5_" r : index("mlx5_" r, name) == 1) found = 1
    }
    return excluding ? !found : found
}

# Traffic is shared evenly among the rails in use, so the slowest of them sets the pace of all.
function rdma_rate(i,    k, r, used, slowest) {
    slowest = 1e9
    for (k = 0; k < rails[i] && used < per_node; k++) {
        r = (first_gpu + k) % rails[i]
        if (rail[i, r] > 0 && allowed(r)) { used++; slowest = min(slowest, rail[i, r]) }
    }
    return used * slowest * 0.92
}

function plan(    i, inside, network, wire, crossing, ring, looped) {
    inside = network = wire = 1e9
    for (i = 1; i <= nodes; i++) {
        inside = min(inside, nvlink[i])
        network = min(network, rdma_rate(i) * (nodes < 8 ? 1 : spine[i]))
        wire = min(wire, ethernet[i])
        if (leaf[i] != leaf[1]) crossing = 1
    }
    ring = collective != "all_reduce" || tolower(ENVIRON["NCCL_ALGO"]) == "ring" || per_node < 8
    inside *= ring || ENVIRON["NCCL_NVLS_ENABLE"] == "0" ? 367 : 480
    if (ENVIRON["NCCL_P2P_DISABLE"] == "1") inside = 22
    looped = ENVIRON["NCCL_P2P_DISABLE"] == "1" && ENVIRON["NCCL_SHM_DISABLE"] == "1"

    transport = "IB"
    gpudirect = !("no_gpudirect" in failing) && ENVIRON["NCCL_NET_GDR_LEVEL"] !~ /^(0|LOC)$/
    if (!network || ENVIRON["NCCL_IB_DISABLE"] == "1" || ENVIRON["NCCL_NET"] == "Socket") {
        transport = "Socket"
        gpudirect = 0
        network = min(wire * 0.9, 3.2)
    } else if (!gpudirect) network *= 0.2
    if (crossing) network *= 0.5

    if (looped) plateau = network / per_node
    else if (nodes == 1) plateau = inside
    else if (collective == "sendrecv") plateau = network / per_node
    else if (collective == "alltoall") plateau = network / per_node * (nodes * per_node - 1) / ((nodes - 1) * per_node)
    # Two nodes reduce inside each node first, so fewer bytes cross the network and busbw beats the line rate.
    else if (nodes == 2 && !ring) plateau = min(inside, network * 15 / 8)
    else plateau = per_node == 1 ? network : min(inside, network)
    latency = 18 + (transport == "IB" ? 9 : 110) * log(nodes) / log(2)
}

function microseconds(bytes, ranks,    moving, filling) {
    if (ranks == 1) return 4 + bytes / 1.4e6
    moving = bytes * bus_factor(ranks) / plateau / 1000
    # Large messages go through a deep pipeline, which takes time to fill. Small ones use a protocol without it.
    filling = (nodes == 1 ? 11 : nodes == 2 ? 38 : 70) * per_node * bytes / (bytes + 2 ^ 24)
    return (latency + filling + moving) * (0.995 + rand() / 100)
}

# Prints what an nccl-tests binary prints, for all its ranks, with times from bandwidth.awk.

function bytes_of(text,    unit) {
    unit = index("KMG", toupper(substr(text, length(text))))
    return text * 1024 ^ unit
}

function option(flag, fallback) { return flag in options ? options[flag] : fallback }

function read_traits(    i, file, line, pair, trait, rates, r) {
    split("", failing)
    for (i = 1; i <= nodes; i++) {
        file = ENVIRON["SYSROOT"] "/../" host[i] "/lab/traits"
        while ((getline line < file) > 0) { split(line, pair, "="); trait[pair[1]] = pair[2] }
        close(file)
        name[i] = trait["name"]; gpus[i] = trait["gpus"] + 0; leaf[i] = trait["leaf"]; pace = trait["pace"] + 0
        nvlink[i] = trait["nvlink"] + 0; ethernet[i] = trait["ethernet"] + 0; spine[i] = trait["spine"] + 0
        overheats[i] = trait["overheats"] + 0
        rails[i] = split(trait["rails"], rates, ",")
        for (r = 0; r < rails[i]; r++) rail[i, r] = rates[r + 1] + 0
        failing[trait["up"] == 0 ? "down" : trait["busy"] > 0 ? "busy" : trait["failure"]] = i
    }
}

function nccl(level, i, text,    file) {
    if (debug !~ (level == "INFO" ? "INFO|TRACE" : "WARN|INFO|TRACE")) return
    text = sprintf("%s:%d:%d [0] %sNCCL %s %s", name[i], pid, pid, level == "WARN" ? "transport/net_ib.cc:1204 " : "", level, text)
    file = ENVIRON["NCCL_DEBUG_FILE"]
    if (file == "/dev/stderr") print text > "/dev/stderr"
    else if (file == "" || file == "/dev/stdout") print text
}

function fail(i, library, text, status) {
    printf "%s: Test %s failure common.cu:1102 '%s'\n", name[i], library, text
    printf " .. %s pid %d: Test failure common.cu:915\n", name[i], pid
    exit status
}

# Each wait costs two processes, so short ones are saved up.
function pause(seconds) {
    owed += seconds * pace
    if (owed >= 0.15) { wait(owed); owed = 0 }
}

function wait(seconds) {
    fflush()
    if (system("sleep " seconds)) exit 1
    read_traits()
    if (!("down" in failing)) return
    nccl("WARN", 1, "NET/IB: Got completion from peer " name[failing["down"]] " with status=12 opcode=0 len=0 vendor err 129 (Recv)")
    fail(1, "NCCL", "remote process exited or there was a network error / ", 3)
}

function list_ranks(    i, k, rank, bus) {
    split("19 3b 4c 5d 9b bb cb db", bus)
    print "#\n# Using devices"
    for (i = 1; i <= nodes; i++) {
        if (first_gpu + per_node > gpus[i]) {
            printf "Invalid number of GPUs: %d requested but only %d were found.\n", first_gpu + per_node, gpus[i] > "/dev/stderr"
            exit 5
        }
        for (k = 0; k < per_node; k++)
            printf "#  Rank %2d Group %2d Pid %6d on %10s device %2d [0000:%s:00] NVIDIA H100 80GB HBM3\n", rank++,
                by_rail ? k : 0, pid + int(k / per_process), name[i], first_gpu + k, bus[first_gpu + k + 1]
    }
}

function connect(    i, r, adapters) {
    nccl("INFO", 1, "NCCL version 2.27.7+cuda13.0")
    for (i = 1; i <= nodes; i++) {
        adapters = ""
        for (r = 0; r < rails[i]; r++) if (rail[i, r] && allowed(r)) adapters = adapters " [" r "]mlx5_" r ":1/IB"
        if (transport == "IB") nccl("INFO", i, "NET/IB : Using" adapters " [RO]; OOB eth0")
        else if (ENVIRON["NCCL_IB_DISABLE"] == "1") nccl("INFO", i, "NCCL_IB_DISABLE set by environment to 1.")
        else nccl("INFO", i, "NET/IB : No device found.")
        nccl("INFO", i, "Using network " transport)
    }
    while ("hang" in failing) wait(1)
    if ("busy" in failing) fail(failing["busy"], "CUDA", "out of memory", 2)
    if (nodes == 1) return
    if ("memlock" in failing && transport == "IB") {
        nccl("WARN", failing["memlock"], "Call to ibv_create_cq failed with error Cannot allocate memory")
        fail(failing["memlock"], "NCCL", "unhandled system error (run with NCCL_DEBUG=INFO for details) / ", 3)
    }
    for (i = 1; i <= nodes; i++)
        nccl("INFO", i, sprintf("Channel 00/0 : %d[0] -> %d[0] [send] via NET/%s/0%s", (i - 1) * per_node,
            i % nodes * per_node, transport, gpudirect ? "/GDRDMA" : ""))
}

function half(size, ranks, wrong,    time, algbw) {
    time = microseconds(size, ranks)
    algbw = size / time / 1000
    total += algbw * bus_factor(ranks)
    cells++
    spent += time * (option("-n", 20) + 1) / 1e6
    return sprintf(time < 1e4 ? "  %7.2f" : "  %7.0f", time) sprintf("  %6.2f  %6.2f  %6s", algbw, algbw * bus_factor(ranks), wrong)
}

function row(size, ranks,    count, wrong, halves) {
    count = int(size / 4)
    if (collective ~ /all_gather|reduce_scatter|alltoall/) {
        count = int(count / ranks / 4) * 4
        size = count * ranks * 4
    }
    wrong = option("-c", 1) == 0 ? "N/A" : "wrong_values" in failing && size >= 2 ^ 20 ? 128 : 0
    if (wrong == 128) errors += 2
    spent = 0
    halves = half(size, ranks, wrong) half(size, ranks, collective ~ /alltoall|sendrecv/ ? "N/A" : wrong)
    pause(0.1 + min(spent, 0.25))
    printf "%12.0f  %12.0f  %8s  %6s  %6d%s\n", size, count, "float", collective ~ /reduce|sendrecv/ ? "sum" : "none",
        collective == "broadcast" ? 0 : -1, halves
}

function sweep(    first, last, factor, step, limit, size, ranks) {
    first = bytes_of(option("-b", "32M")); last = bytes_of(option("-e", "32M"))
    factor = option("-f", 1); step = bytes_of(option("-i", "1M"))
    print "# nccl-tests version 2.17.6 nccl-headers=22707 nccl-library=22707"
    print "# SIMULATED: these figures come from the ClusterHub lab's model, not from GPUs"
    print "# Collective test starting: " collective "_perf"
    printf "# nThread %d nGpus %d minBytes %.0f maxBytes %.0f step: %s warmup iters: %d iters: %d agg iters: 1 validation: %d graph: 0\n",
        option("-t", 1), option("-g", 1), first, last, (factor > 1 ? factor "(factor)" : step "(bytes)"), option("-w", 1),
        option("-n", 20), option("-c", 1)
    list_ranks()
    limit = int((81559 - 5 * 1024) * 2 ^ 20 / 3)
    if (last > limit) printf "#\n# Reducing maxBytes to %.0f due to memory limitation\n", last = limit
    if (by_rail) per_node = 1
    ranks = nodes * per_node
    plan()
    pause(0.1)
    connect()
    printf "#\n#%74s%31s\n", "out-of-place", "in-place"
    heading = "#%11s  %12s  %8s  %6s  %6s  %7s  %6s  %6s  %6s  %7s  %6s  %6s  %6s\n"
    printf heading, "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong", "time", "algbw", "busbw", "#wrong"
    printf heading, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)", ""
    total = cells = 0
    for (size = first; size && size <= last; size = factor > 1 ? size * factor : size + step) row(size, ranks)
    printf "# Out of bounds values : %d %s\n", errors, errors ? "FAILED" : "OK"
    printf "# Avg bus bandwidth    : %g\n#\n# Collective test concluded: %s_perf\n\n", cells ? total / cells : 0, collective
}

BEGIN {
    srand(pid)
    for (k = split(arguments, word); k > 1; k -= 2) options[word[k - 1]] = word[k]
    nodes = split(hosts, host, ",")
    debug = toupper(ENVIRON["NCCL_DEBUG"])
    first_gpu = ENVIRON["NCCL_TESTS_DEVICE"] + ENVIRON["CUDA_VISIBLE_DEVICES"]
    per_process = option("-t", 1) * option("-g", 1)
    per_node = processes / nodes * per_process
    by_rail = toupper(ENVIRON["NCCL_TESTS_SPLIT"]) ~ /^(MOD 8|AND 0X7)$/ || ENVIRON["NCCL_TESTS_SPLIT_MASK"] ~ /^(0x)?7$/
    read_traits()
    for (k = 1; k <= nodes; k++) if (overheats[k]) print pid >> (ENVIRON["SYSROOT"] "/../" host[k] "/lab/launches")
    if (!("no_mpi" in failing)) processes = 1
    else { nodes = 1; per_node = per_process }  # Every process believes that it is alone.
    while (processes-- > 0) sweep()
    exit errors ? 7 : 0
}

from clusterhub.mcp.tool import Tool
from clusterhub.services.verdicts import comparing, importing, standards, trend

tools = [
    Tool(
        "import_nccl_log",
        importing.import_log,
        "Import an NCCL log",
        """Import nccl-tests or rccl-tests output from anywhere, and get a verdict on each run in it, or the cause of
        a failed launch. Needs an operator's token and the log's text. Stores each run as a test marked imported,
        which never changes a cluster's status; the environment in -J JSON is dropped. Free, and takes a second or
        so. A retry stores the runs again. Next: get_nccl_test for causes and sizes, or describe_imported_hardware
        where `missing` is not empty.""",
        read_only=False,
        idempotent=False,
    ),
    Tool(
        "describe_imported_hardware",
        importing.describe_hardware,
        "Describe an imported test's hardware",
        """Judge an imported test again, given the GPU, interconnect, node count or collective that its log does not
        show. Needs an operator's token and an imported test's id. Replaces that test's verdict. Free, instant and
        safe to retry. Next: compare_nccl_tests, to set it beside another test.""",
        read_only=False,
    ),
    Tool(
        "compare_nccl_tests",
        comparing.compare_tests,
        "Compare NCCL tests",
        """Compare 2 to 8 tests size by size, and list what else differed: nodes, driver, NCCL and variables. Needs
        their ids; imported tests work too. Reads stored data and changes nothing. Free, instant and safe to retry.
        Next: find_slow_nodes, if the later test is slower and nothing else differs.""",
        read_only=True,
    ),
    Tool(
        "set_nccl_baseline",
        standards.set_baseline,
        "Pin a cluster's baseline",
        """Pin a test as a cluster's baseline, or unpin it. Needs an operator's token and a test that ran correctly on
        that cluster. Replaces the pinned test: from then on, a test with the same collective, engine, node count,
        sizes and variables is flagged when more than 5% slower, and fails when more than 10% slower. Free, instant
        and safe to retry. Next: run_cluster_nccl_test.""",
        read_only=False,
    ),
    Tool(
        "get_nccl_trend",
        trend.get_trend,
        "Get a cluster's bandwidth trend",
        """Get the peak bus bandwidth of a cluster's tests over time, newest first, with its baseline. Needs a
        cluster's id or name. Reads stored data and changes nothing. Free, instant and safe to retry. Next:
        compare_nccl_tests on the tests before and after a drop.""",
        read_only=True,
        items_as="tests",
    ),
]

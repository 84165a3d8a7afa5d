from clusterhub.mcp.tool import Tool
from clusterhub.services.reports import operations

tools = [
    Tool(
        "run_acceptance",
        operations.start_acceptance,
        "Run an acceptance",
        """Start the acceptance of a delivered or repaired cluster (inspection, self-test, full test, slow-node search,
        inspection again) and return it at once with status running. Needs an operator's token, no other run on the
        cluster, and no GPU in use; machines that are down or faulty are reported and the rest measured. Takes the
        GPUs, and its full test sets the cluster's status. Costs the cluster's hourly rate for some minutes, and at
        most about 45. A retry is refused while it runs, and starts a new acceptance afterwards. Next: get_acceptance
        with wait_seconds.""",
        read_only=False,
        idempotent=False,
        open_world=True,
    ),
    Tool(
        "get_acceptance",
        operations.get_acceptance,
        "Get an acceptance",
        """Get an acceptance's steps, its verdict (accepted, rejected or incomplete), the first faulty parts with their
        serials, and what the faulty nodes cost an hour. Needs an acceptance's id. Reads stored data and changes
        nothing. Free and safe to retry. Instant, or with wait_seconds it reports progress until the run ends. Next:
        get_nccl_test or get_diagnosis with a step's run_id, and give the user report_path.""",
        read_only=True,
        waits=True,
    ),
    Tool(
        "cancel_acceptance",
        operations.cancel_acceptance,
        "Cancel an acceptance",
        """Cancel a running acceptance. Needs an operator's token and the acceptance's id. Ends its processes on every
        node, frees the cluster and keeps the steps that have ended. Free, and returns at once. Safe to retry: one that
        has ended stays as it is. Next: get_acceptance with wait_seconds, to see it end.""",
        read_only=False,
        destructive=True,
        open_world=True,
    ),
    Tool(
        "get_vendor_report",
        operations.get_report_digest,
        "Get a vendor report",
        """Get the heart of the vendor report of any test, diagnosis or acceptance: the outcome, the first faulty parts
        with serials and UUIDs, their nodes' hourly cost, and the path of the whole printable file, which has secrets
        redacted. Needs the id of a run that has ended. Reads stored data and changes nothing. Free, instant and safe
        to retry. Next: give the user report_path, less /api/v1 for a browser, and after the repair take the nodes
        back in with exclude_nodes and call run_acceptance.""",
        read_only=True,
    ),
]

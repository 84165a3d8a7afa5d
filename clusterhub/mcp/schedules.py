from clusterhub.mcp.tool import Tool
from clusterhub.services import schedules

tools = [
    Tool(
        "get_test_schedule",
        schedules.get_schedule,
        "Get a cluster's test schedule",
        """Get when a cluster's full test runs by itself, and why recent ones were skipped. Needs a cluster. Reads
        stored data and changes nothing. Free, instant and safe to retry. Next: get_nccl_test with a test_id from
        `recent`, or set_test_schedule.""",
        read_only=True,
    ),
    Tool(
        "set_test_schedule",
        schedules.set_schedule,
        "Schedule a cluster's full test",
        """Set a cron schedule for a cluster's full all-reduce test, in place of any earlier one. Needs an admin's
        token. Each time it is due, a test takes the GPUs if all are idle, and is skipped otherwise. Each test costs
        the cluster's hourly rate for about a minute. Instant and safe to retry. Next: get_test_schedule, later on.""",
        read_only=False,
        destructive=True,
    ),
    Tool(
        "remove_test_schedule",
        schedules.remove_schedule,
        "Remove a cluster's test schedule",
        """Remove a cluster's test schedule. Needs an admin's token. Ends its scheduled tests from now on; one that is
        running goes on. Free, instant and safe to retry. Next: set_test_schedule, to start them again.""",
        read_only=False,
        destructive=True,
    ),
]

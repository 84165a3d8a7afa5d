"""Replies made short. Each one stays in a model's context for the rest of its work."""

from typing import Any

# What a test holds for the record, rather than for a decision. It is two thirds of the whole.
TEST_DETAIL = {
    "command": True,
    "result": {"expected": {"sources"}, "sizes": {"__all__": {"out_of_place", "in_place"}}},
}

LONGEST_HOST_LIST = 300
# These only inform. The lists that an agent acts on, such as bad_nodes and slurm_exclude, stay whole.
_HOST_LISTS = {"hosts", "unknown_hosts", "good_nodes", "hosts_by_status", "hosts_by_state"}


def with_short_host_lists(value: Any, *, is_host_list: bool = False) -> Any:
    """Addresses, and names such as ip-10-0-3-7, do not fold into ranges."""
    if isinstance(value, dict):
        return {
            name: with_short_host_lists(item, is_host_list=is_host_list or name in _HOST_LISTS)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [with_short_host_lists(item) for item in value]
    if is_host_list and isinstance(value, str) and len(value) > LONGEST_HOST_LIST:
        return f"{value[:LONGEST_HOST_LIST].rpartition(',')[0]},... (cut short)"
    return value

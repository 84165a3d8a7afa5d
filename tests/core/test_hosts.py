import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import HubError, Invalid, TooLarge
from clusterhub.hosts import expand_hosts, fold_hosts, parse_endpoint
from tests.hub import ROOT


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("gpu-[01-03],10.0.0.7:2222", ["gpu-01", "gpu-02", "gpu-03", "10.0.0.7:2222"]),
        ("\ufeff# ours\r\na slots=8 max_slots=8\r\n\r\nb slots = 8 # spare\r\n", ["a", "b"]),
        ("a b;c\ta", ["a", "b", "c"]),
        ('"a", "b"', ["a", "b"]),
        ("['a', 'b']", ["a", "b"]),
        ("- a\n- b\n", ["a", "b"]),
        ("r[1-2]n[1, 3]", ["r1n1", "r1n3", "r2n1", "r2n3"]),
        ("gpu-[01\u201302]", ["gpu-01", "gpu-02"]),
        ("me@10.0.0.[1-2]:22", ["me@10.0.0.1:22", "me@10.0.0.2:22"]),
        ("[::1]:2222 fd00::7", ["[::1]:2222", "fd00::7"]),
        (["a", "b[1-2]"], ["a", "b1", "b2"]),
    ],
)
def test_lists_are_read_as_people_write_them(text, hosts):
    assert expand_hosts(text) == hosts


@pytest.mark.parametrize(
    "text",
    ["", "# nothing", "-oProxyCommand=x", "a$(x)", "@group", "a[3-1]", "a[x]", "a[1-3]!a2", "a:0", "a:99999"],
)
def test_anything_else_is_refused(text):
    with pytest.raises(Invalid):
        expand_hosts(text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("gpu-01:8\ngpu-02:8", "slots"),
        ("gpu-01 8\ngpu-02 8", "number"),
        ("a[1-", "not closed"),
        ("10.0.0.1 gpu-01\n10.0.0.2 gpu-02", "twice"),
        ("gpu-01 root@GPU-01", "same machine"),
    ],
)
def test_an_ambiguous_list_says_why(text, reason):
    with pytest.raises(Invalid, match=reason):
        expand_hosts(text)


def test_many_ranges_count_together():
    with pytest.raises(TooLarge):
        expand_hosts("a[1-4000],b[1-4000]")


@pytest.mark.parametrize("text", ["gpu-[1-999999999]", "a[1-999]b[1-999]c[1-999]", "a[1-4000] " * 10_000])
def test_a_huge_range_is_refused_under_a_memory_cap(text):
    program = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from clusterhub.hosts import expand_hosts
expand_hosts(sys.stdin.read())
"""
    done = subprocess.run([sys.executable, "-c", program], input=text, cwd=ROOT, capture_output=True, text=True)
    assert "TooLarge" in done.stderr


@given(st.sets(st.from_regex(r"(n|r[0-9]-|10\.0\.[0-2]\.|localhost:2|fd00::1)[0-9]{1,3}", fullmatch=True), min_size=1))
def test_folding_loses_nothing(hosts):
    assert set(expand_hosts(fold_hosts(hosts))) == hosts


def test_only_the_last_number_is_folded():
    hosts = ["ip-10-0-1-7", "ip-10-0-1-8", "ip-10-0-2-7", "n9.ib", "n10.ib", "n" + "9" * 120]
    assert fold_hosts(hosts) == f"ip-10-0-1-[7-8],ip-10-0-2-7,n[9-10].ib,{hosts[-1]}"


@given(st.text("ab01-[],:@ \n#.!&^/'\"", max_size=30))
def test_no_text_crashes_or_yields_an_option(text):
    try:
        hosts = expand_hosts(text)
    except HubError:
        return
    assert not any(parse_endpoint(host).host.startswith("-") for host in hosts)

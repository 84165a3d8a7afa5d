import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from clusterhub.nccl.options import GIB, LARGEST_BYTES, TestOptions, format_size
from clusterhub.nccl.tuning import TUNING_VARIABLES


@pytest.mark.parametrize("text", ["8G", "8g", " 8 GiB ", "8GB", "8192M", "8589934592", 8 * GIB])
def test_sizes_are_read_as_people_write_them(text):
    assert TestOptions(max_bytes=text).max_bytes == 8 * GIB


@given(st.integers(8, LARGEST_BYTES))
def test_a_formatted_size_reads_back(size):
    assert TestOptions(max_bytes=format_size(size)).max_bytes == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_bytes": 0}, "between 8 bytes and 64G"),  # nccl-tests never finishes with -b 0.
        ({"max_bytes": "1T"}, "not a size"),
        ({"min_bytes": "2M", "max_bytes": "1M"}, r"min_bytes \(2M\) is above max_bytes \(1M\)"),
        ({"max_seconds": 601}, "600"),
        ({"nodes": []}, "empty"),
        ({"nodes": ["-oProxyCommand=x"]}, "not a host"),
        ({"max_size": 8}, "Extra inputs"),
        ({"env": {"LD_PRELOAD": "x"}}, "not a tuning variable"),
        ({"env": {"NCCL_NET_PLUGIN": "x"}}, "not a tuning variable"),
        ({"env": {"nccl_algo": "Ring"}}, "Did you mean NCCL_ALGO"),
        ({"env": {"NCCL_NET": "../x"}}, "value of NCCL_NET"),
        ({"env": {"NCCL_ALGO": "$(id)"}}, "value of NCCL_ALGO"),
        ({"env": {"NCCL_ALGO": "Ring\nTree"}}, "value of NCCL_ALGO"),
    ],
)
def test_bad_options_say_what_is_wrong(options, message):
    with pytest.raises(ValidationError, match=message):
        TestOptions(**options)


def test_real_tuning_values_are_taken():
    env = {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1", "NCCL_PROTO": "^LL128", "NCCL_IB_ADDR_RANGE": "10.0.0.0/8"}
    assert TestOptions(env=env | {"NCCL_IB_TC": 106}).env == env | {"NCCL_IB_TC": "106"}


def test_no_tuning_variable_names_a_file():
    assert not [name for name in TUNING_VARIABLES if any(word in name for word in ("FILE", "PLUGIN", "PATH", "DIR_"))]


def test_only_the_untuned_all_reduce_is_the_default():
    assert TestOptions(max_seconds=60, nodes="a[1-2]").is_default
    for options in ({"collective": "broadcast"}, {"max_bytes": "1G"}, {"env": {"NCCL_ALGO": "Ring"}}):
        assert not TestOptions(**options).is_default

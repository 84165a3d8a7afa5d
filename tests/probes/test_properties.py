"""Whatever a node prints, the hub gets a reading or a clear error, and never calls an unread GPU available."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterhub.errors import Invalid
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.nvidia_smi import parse_report
from clusterhub.probes.outline import outline_of
from clusterhub.probes.probe import parse_inspection
from clusterhub.probes.schedulability import assess
from tests.probes.nodes import FakeNode, gpu_xml, report

SENTENCES = st.sampled_from(["N/A", "Unknown Error", "GPU is lost", "[Not Supported]", "", "-1", "nan"])
NOISE = st.text(max_size=30) | SENTENCES | st.sampled_from(["9" * 5000, "\0", "@@exit 0", "<", "1e999", "٣"])


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    node = FakeNode(tmp_path_factory.mktemp("node"))
    node.has_gpus(report(gpu_xml(processes=[("C", "python", 900)])), nvlink="GPU 0: x\n\t Link 0: 25 GB/s")
    node.on_bus("0000:1a:00.0")
    node.port("mlx5_0")
    node.prints("dmesg", "[499000.0] NVRM: Xid (PCI:0000:1a:00): 13, pid=1")
    node.prints("ip", "2: eth0    inet 10.0.0.1/24 brd 10.0.0.255 scope global eth0")
    node.prints("df", "/dev/sda ext4 1000 1 999 1% /")
    return node.output()


@settings(max_examples=400)
@given(data=st.data())
def test_damaged_output_gives_a_storable_reading_or_an_error(output, data):
    words = re.split(r"([\w.]+)", output)
    for _ in range(data.draw(st.integers(1, 4))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(NOISE)
    with suppress(Invalid):
        found = parse_inspection("".join(words))
        outline = outline_of(found, assess(found, []), [])
        text = found.model_dump_json()
        assert Inspection.model_validate_json(text) == found
        assert len(text) < 10_000
        assert "\\u0000" not in text + outline.model_dump_json()


@given(data=st.data())
def test_output_that_is_cut_short_is_no_reading(output, data):
    with pytest.raises(Invalid):
        parse_inspection(output[: data.draw(st.integers(0, len(output) - 2))])


@given(used=st.integers(0, 10**6), sentence=SENTENCES)
def test_a_figure_is_kept_and_a_sentence_is_unknown(used, sentence):
    [gpu] = parse_report(report(gpu_xml(used=f"{used} MiB", load=sentence))).gpus
    assert (gpu.memory_used_mib, gpu.utilization_percent) == (used, None)


def test_entities_are_not_expanded():
    document = report(gpu_xml(name="&secret;")).replace('.dtd">', '.dtd" [<!ENTITY secret "expanded">]>')
    with pytest.raises(Invalid, match="malformed"):
        parse_report(document)

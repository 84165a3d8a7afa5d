import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
import textwrap
import zipfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import HubError, Invalid, TooLarge
from clusterhub.kueue import files
from clusterhub.kueue.documents import parse_documents
from clusterhub.lab import queue_objects as k
from clusterhub.lab.stuck_queues import stuck_queues
from tests.kueue.conftest import STUCK, by_job, codes, offline

WORKLOAD = yaml.safe_dump(k.workload(k.job("ns/a", "lq", 8), k.refused("LocalQueue lq doesn't exist")))
DESCRIBED = """\
Name:         job-a-12345
Namespace:    ns
API Version:  kueue.x-k8s.io/v1beta1
Kind:         Workload
Spec:
  Active:  true
  Pod Sets:
    Name:   main
  Queue Name:  lq
Status:
  Conditions:
    Last Transition Time:  2026-01-01T00:00:00Z
    Message:               LocalQueue lq doesn't exist
    Observed Generation:   1
    Reason:                Inadmissible
    Status:                False
    Type:                  QuotaReserved
    Last Transition Time:  2026-01-01T00:00:00Z
    Message:               Not all pods are ready or succeeded
    Reason:                WaitForStart
    Status:                False
    Type:                  PodsReady
Events:  <none>
"""


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(text)
            archive.addfile(header, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def command(*arguments, **options):
    argv = [sys.executable, "-m", "clusterhub", "explain-queues", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, **options)


FORMS = {
    "Windows": "\ufeff" + WORKLOAD.replace("\n", "\r\n"),
    "PowerShell": WORKLOAD.encode("utf-16"),
    "terminal": f"me@box:~$ kubectl get workload -o yaml\n{WORKLOAD}",
    "chat": f"```yaml\n{WORKLOAD}```\n",
    "indented": textwrap.indent(WORKLOAD, "    "),
    "unquoted": WORKLOAD.replace("'False'", "False"),
    "documents": f"---\n# nothing\n---\n{WORKLOAD}---\nkind: Service\n",
    "JSON": json.dumps({"kind": "List", "items": [yaml.safe_load(WORKLOAD)]}, indent="\t"),
    "gzip": gzip.compress(WORKLOAD.encode()),
    "tar": tarred({"kueue/workloads.yaml": WORKLOAD, "kueue/._workloads.yaml": "\0", "a.log": "{"}),
    "zip": zipped({"kueue/workloads.yaml": WORKLOAD}),
    "describe": DESCRIBED,
    "describe on Windows": DESCRIBED.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_workload_reads_the_same_however_it_was_saved(form):
    (found,) = offline(FORMS[form]).everything()
    assert (found.namespace, found.local_queue, codes(found)) == ("ns", "lq", ["local_queue_missing"])


@pytest.mark.parametrize(
    "text",
    [
        "LocalQueue lq doesn\u2019t exist",
        WORKLOAD.replace("doesn't", "doesn\u2019t"),
        WORKLOAD.replace("kind:", "\x1b[1;32mkind\x1b[0m:"),
        "Type: QuotaReserved\rStatus: False\rMessage: LocalQueue lq is terminating or missing\r",
    ],
)
def test_curled_quotes_colours_and_bare_carriage_returns_are_read_through(text):
    assert codes(offline(text).everything()[0]) == ["local_queue_missing"]


def test_the_command_prints_any_text_under_an_ascii_locale():
    status = json.dumps({"conditions": [k.refused("caf\u00e9")]})
    assert "caf\u00e9" in command("-", input=status, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_kubectl_output_gives_the_same_causes_as_the_cluster():
    explainer = offline(yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": stuck_queues()}))
    assert {
        name: (codes(each)[0], each.waiting_helps) for name, each in by_job(explainer).items() if each.causes
    } == STUCK


@pytest.mark.parametrize(
    ("content", "error", "words"),
    [
        ("", Invalid, "No Kueue object"),
        ("NAME   QUEUE\njob-a  lq\n", Invalid, "No Kueue object"),
        (WORKLOAD + "\tbad: [", Invalid, "at line"),
        (WORKLOAD + WORKLOAD, Invalid, "no --- line"),
        (WORKLOAD.replace("'8'", "eight"), Invalid, "'eight' is not a Kubernetes quantity"),
        (FORMS["tar"][:-40], Invalid, "damaged"),
        ("a: " + "[" * 200 + "]" * 200, TooLarge, "nested"),
        ("[" * 100_000, TooLarge, "nested"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
            TooLarge,
            "aliases",
        ),
    ],
    ids=["empty", "table", "broken", "run together", "quantity", "cut", "deep YAML", "deep JSON", "aliases"],
)
def test_bad_input_is_refused_with_its_cause(content, error, words):
    with pytest.raises(error, match=words):
        offline(content)


@pytest.mark.parametrize("pack", [tarred, zipped])
def test_archives_are_limited_by_what_they_unpack_to(pack, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10_000)
    monkeypatch.setattr(files, "MAX_TOTAL_BYTES", 20_000)
    with pytest.raises(TooLarge, match="one file"):
        offline(pack({"a.yaml": " " * 10_001}))
    with pytest.raises(TooLarge, match="more than"):
        offline(pack({f"{number}.yaml": " " * 9_000 for number in range(3)}))


def test_the_command_reads_a_must_gather_folder_and_names_what_failed(tmp_path):
    (tmp_path / "image/kueue").mkdir(parents=True)
    (tmp_path / "image/kueue/workloads.yaml").write_text(WORKLOAD.replace("name: job-a", 'name: "\\e[2J" # '))
    (tmp_path / "image/kueue/clusterqueues.yaml").write_text("")
    answer = json.loads(command(tmp_path, "--json").stdout)
    assert answer["workloads"][0]["causes"][0]["code"] == "local_queue_missing"
    assert answer["workloads"][0]["waiting_helps"] is False
    printed = command(tmp_path).stdout
    assert "clusterqueues.yaml is empty" in printed
    assert "\x1b" not in printed
    assert "local_queue_missing" in command("-", input=WORKLOAD).stdout
    assert "Cannot read" in command(tmp_path / "absent").stderr


_DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.text("ab :#-'\"\n1é"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
    max_leaves=20,
)


@given(st.dictionaries(st.text("abc"), _DATA))
def test_what_pyyaml_writes_is_read_back(data):
    assert parse_documents(yaml.safe_dump({"one": data, "again": data}), "text") == [{"one": data, "again": data}]


def test_merge_keys_are_followed():
    assert parse_documents("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "text")[0]["b"] == {"x": 1, "y": 3}


@given(st.sampled_from(sorted(FORMS)), st.integers(0, 1500), st.binary(max_size=8))
def test_a_damaged_file_never_crashes(form, place, noise):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    try:
        assert isinstance(offline(content[:place] + noise + content[place + 4 :]).everything(), list)
    except HubError as error:
        assert error.message


_PRODUCT_CODES = {
    "clusterqueue_inactive": "cluster_queue_inactive",
    "localqueue_missing": "local_queue_missing",
    "admission_check_pending": "waiting_for_admission_check",
    "borrowing_limit_exceeded": "waiting_for_quota",
}


def test_the_corpus_gets_its_causes(corpus):
    cases = [json.loads(path.read_text()) for path in (corpus / "kueue").glob("*.json")]
    assert cases
    for case in cases:
        given = [corpus / "kueue" / case[key] for key in ("file", "inputs") if key in case]
        answer, expected = json.loads(command(*given, "--json").stdout), case["expect"]
        subject = (answer["workloads"] or answer["local_queues"] or answer["cluster_queues"])[0]
        assert subject["causes"][0]["code"] == _PRODUCT_CODES.get(expected["cause"], expected["cause"]), case["file"]
        said = subject["causes"][0]["explanation"]
        for key in ("flavor", "more_needed", "check", "localqueue", "blocking_podset"):
            assert expected.get(key, "") in said, case["file"]
        assert subject.get("waiting_helps") == expected.get("waiting_helps", subject.get("waiting_helps"))

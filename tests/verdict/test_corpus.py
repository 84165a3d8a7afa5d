"""Real logs from other people's clusters. Their expected values are model-labelled."""

import json

import pytest

from clusterhub.nccl.logs import parse_log


def cases(corpus, folder):
    paths = sorted((corpus / folder).glob("*.log"))
    assert paths
    return [(path, json.loads(path.with_suffix(".json").read_text())) for path in paths]


def test_every_log_gives_its_labelled_figures(corpus):
    for path, label in cases(corpus, "nccl-logs"):
        runs = parse_log(path.read_bytes()).runs
        assert len(runs) == len(label["runs"]), path.name
        for run, expected in zip(runs, label["runs"], strict=True):
            found = run.model_dump() | {
                "rows": len(run.sizes),
                "first_size": run.sizes[0].size_bytes if run.sizes else None,
                "last_size": run.sizes[-1].size_bytes if run.sizes else None,
            }
            shared = (found.keys() & expected.keys()) - {"hosts"}
            assert {key: found[key] for key in shared} == {key: expected[key] for key in shared}, path.name
            assert expected["hosts"] in (None, len(run.hosts)), path.name


def test_what_is_inferred_is_never_wrong(corpus):
    for path, label in cases(corpus, "nccl-logs"):
        for run, expected in zip(parse_log(path.read_bytes()).runs, label["runs"], strict=True):
            if run.inferred_collective and expected["actual_collective"]:
                assert run.inferred_collective == expected["actual_collective"], path.name
            if run.inferred_ranks and run.ranks:
                assert run.inferred_ranks == run.ranks, path.name


@pytest.mark.parametrize("size", [1, 7, 4096])
def test_chunks_of_any_size_give_the_same_result(corpus, size):
    for path, _ in cases(corpus, "nccl-logs") + cases(corpus, "nccl-failures"):
        data = path.read_bytes()
        assert parse_log(data[start : start + size] for start in range(0, len(data), size)) == parse_log(data)


def test_only_logs_with_wrong_values_get_a_cause(corpus):
    for path, label in cases(corpus, "nccl-logs"):
        corrupt = any(run["out_of_bounds"] for run in label["runs"])
        codes = [cause.code for cause in parse_log(path.read_bytes()).causes]
        assert codes == (["wrong_values"] if corrupt else []), path.name


def test_every_failure_gets_its_code_and_no_other(corpus):
    for path, label in cases(corpus, "nccl-failures"):
        causes = parse_log(path.read_bytes()).causes
        assert [cause.code for cause in causes] == [label["cause"]], path.name
        assert causes[0].evidence, path.name

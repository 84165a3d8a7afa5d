import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import Invalid
from clusterhub.kueue.gather_flags import checked_flags, timeout_seconds
from clusterhub.kueue.redaction import Redactor
from clusterhub.lab import queue_objects as k
from clusterhub.lab.stuck_queues import stuck_queues
from clusterhub.services.operations import validated
from clusterhub.services.queues.bundles import BundleOptions
from tests.kueue.conftest import live


def redacted(*objects):
    redactor = Redactor()
    return redactor.scrub([redactor.strip(item) for item in objects])


@pytest.mark.parametrize(
    "spec",
    [
        {"runtimeEnvYAML": "env_vars: {TOKEN: hunter2}", "entrypoint": "train --token hunter2"},
        {"sparkConf": {"spark.key": "hunter2"}, "driver": {"envVars": {"TOKEN": "hunter2"}}},
        {"components": [{"template": {"kind": "Secret", "stringData": {"name": "hunter2"}}}]},
        {"resources": {"GenericItems": [{"generictemplate": {"env": [{"name": "A", "value": "hunter2"}]}}]}},
        {"template": {"metadata": {"annotations": {"vault": "hunter2"}}}},
        {"containers": [{"livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Auth", "value": "hunter2"}]}}}]},
    ],
)
def test_free_text_in_any_kind_of_job_is_removed(spec):
    assert "hunter2" not in json.dumps(redacted({"apiVersion": "x/v1", "kind": "RayJob", "spec": spec}))


@given(st.text('abc"\\\n', min_size=6, max_size=20), st.text("xyz "), st.text("xyz "))
def test_an_environment_value_is_removed_wherever_text_repeats_it(secret, before, after):
    event = {"kind": "Event", "message": before + secret + after}
    pod = {"kind": "Pod", "spec": {"containers": [{"env": [{"name": "TOKEN", "value": secret}]}]}}
    assert redacted(event, pod)[0]["message"] == f"{before}REDACTED{after}"


def test_redaction_keeps_all_that_explanations_need():
    objects = stuck_queues()
    objects.append(k.make("Pod", "vision/p", {"containers": [{"env": [{"name": "QUEUE", "value": "training"}]}]}))
    assert live(*redacted(*objects)).everything() == live(*objects).everything()


def test_allowed_flags_are_taken_in_both_forms():
    flags = checked_flags(["--since", "2h", "--timeout=1m30s"])
    assert (flags, timeout_seconds(flags)) == ({"--since": "2h", "--timeout": "1m30s"}, 90)


@pytest.mark.parametrize(
    "arguments",
    [
        ["gather"],
        ["--", "true"],
        ["--image=other"],
        ["--keep"],
        ["--dest-dir=x"],
        ["--since"],
        ["--since", "--keep"],
        ["--since=1h --keep"],
        ["--since=1h\n"],
        ["--timeout=2h"],
        ["--timeout=0s"],
        ["--node-name=-x"],
    ],
)
def test_other_arguments_are_refused(arguments):
    with pytest.raises(Invalid):
        checked_flags(arguments)


@pytest.mark.parametrize("folder", ["/", "/tmp/x", "..", "a/../../b", "a//b", "~", "C:\\x", ".hidden"])
def test_dest_dir_stays_under_the_data_folder(folder):
    with pytest.raises(Invalid, match="relative folder"):
        validated(BundleOptions, {"dest_dir": folder})


def test_arguments_are_removed_where_an_operators_status_repeats_them():
    spec = {"sparkConf": {"spark.key": "hunter2"}, "args": ["--password", "correcthorse"]}
    status = {"applicationState": {"errorMessage": "spark-submit spark.key=hunter2 --password correcthorse failed"}}
    [job] = redacted({"apiVersion": "x/v1", "kind": "SparkApplication", "spec": spec, "status": status})
    assert (
        job["status"]["applicationState"]["errorMessage"] == "spark-submit spark.key=REDACTED REDACTED REDACTED failed"
    )


@pytest.mark.parametrize(
    "printed",
    [
        'core.Container{Name:"a", Command:[]string(nil), Env:[]core.EnvVar{core.EnvVar{Name:"T", Value:"hunter2"}}}',
        json.dumps({"error": json.dumps({"env": [{"name": "T", "value": "hunter2"}]})}),
    ],
)
def test_a_log_does_not_keep_the_pod_of_a_job_that_is_gone(printed):
    scrubbed = Redactor().scrub_text(f"Invalid value: {printed}\nnext line\n")
    assert "hunter2" not in scrubbed
    assert scrubbed.startswith("Invalid value: ") and scrubbed.endswith("REDACTED\nnext line\n")

from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import HubError, Invalid, NotFound
from clusterhub.kueue import answers
from clusterhub.kueue.messages import read_obstacles
from clusterhub.kueue.results import CauseCode
from clusterhub.lab import queue_objects as k
from clusterhub.lab.queue_objects import GPU
from clusterhub.lab.stuck_queues import stuck_queues
from tests.kueue.conftest import STUCK, by_job, codes, live, offline

FULL = f"insufficient unused quota for {GPU} in flavor %s, 8 more needed"
TOO_BIG = f"insufficient quota for {GPU} in flavor %s, request > maximum capacity (24 > 16)"
TAINTED = "untolerated taint {spot true NoSchedule <nil>} in flavor %s"


def lone(*conditions, **status):
    return offline({"kind": "Workload", "status": {"conditions": conditions, **status}}).everything()[0]


def queue(gpus_by_flavor, **spec):
    flavors = [k.flavor(name) for name in gpus_by_flavor]
    return [*flavors, k.cluster_queue("cq", k.quotas(gpus_by_flavor), **spec), k.local_queue("ns/lq", "cq")]


def pending(name, gpus, *conditions, age=30, **pod):
    return k.workload(k.job(f"ns/{name}", "lq", gpus, age, **pod), *conditions)


def test_the_lab_shows_every_cause():
    found = {
        name: (codes(each)[0], each.waiting_helps)
        for name, each in by_job(live(*stuck_queues())).items()
        if each.causes
    }
    assert found == STUCK
    assert {code for code, _ in STUCK.values()} == set(get_args(CauseCode))


def test_too_big_is_said_with_its_numbers_from_the_quota_alone():
    answer = answers.job_explanation(live(*queue({"h100": 16}), pending("big", 24)), "ns", "big")
    assert answer.summary == (
        "Needs 24 GPUs of flavor h100. This queue can never have more than 16, so waiting will not help. "
        "Raise nominalQuota or ask for fewer."
    )


@pytest.mark.parametrize(
    ("clauses", "expected", "helps"),
    [
        (["insufficient quota for cpu in flavor a in ClusterQueue"], ["exceeds_max_quota"], False),
        (
            ["insufficient unused quota in cohort for memory in flavor a.b, 5Mi more needed"],
            ["waiting_for_quota"],
            None,
        ),
        ([TOO_BIG % "a", FULL % "b"], ["waiting_for_quota"], True),
        (
            [TOO_BIG % "a", "insufficient unused quota for cpu in flavor a, 500m more needed"],
            ["exceeds_max_quota"],
            False,
        ),
        ([TAINTED % "a", FULL % "b"], ["waiting_for_quota"], True),
        ([TAINTED % "a", TOO_BIG % "b"], ["exceeds_max_quota", "flavor_mismatch"], False),
        (
            ["flavor a doesn't match node affinity", 'Flavor "b" supports only TopologyAwareScheduling'],
            ["flavor_mismatch"],
            False,
        ),
        (
            ['topology "t" allows to fit only 2 out of 4 pod(s). Total nodes: 9; excluded: taint "x": 1, a: 3'],
            ["topology_does_not_fit"],
            None,
        ),
        ([FULL % "a" + ". Pending the preemption of 2 workload(s)"], ["waiting_for_quota"], True),
        ([TAINTED % "a", "flavor b is asleep"], ["unknown"], None),
        ([FULL % "a", "flavor b is asleep"], ["waiting_for_quota", "unknown"], None),
        ([""], ["unknown"], None),
    ],
)
def test_each_flavor_is_judged_apart(clauses, expected, helps):
    found = lone(k.no_flavor(*clauses))
    assert (codes(found), found.waiting_helps) == (expected, helps)


@pytest.mark.parametrize(
    ("message", "reason", "code"),
    [
        ("LocalQueue q is terminating or missing", "Misconfigured", "local_queue_missing"),
        ("LocalQueue q is stopped", "Suspended", "local_queue_inactive"),
        ("ClusterQueue q not found", "Pending", "cluster_queue_missing"),
        ("ClusterQueue q is stopped", "Inadmissible", "cluster_queue_inactive"),
        ("Workload namespace doesn't match ClusterQueue selector", "Pending", "namespace_not_selected"),
        ("Workload no longer fits after processing another workload", "Pending", "waiting_for_quota"),
        ("waiting for all admitted workloads to be in PodsReady condition", "Waiting", "blocked_by_queue_head"),
        ("Admission is gated by: example.com/gate", "AdmissionGated", "waiting_for_admission_check"),
        ("The workload has failed admission checks", "PendingEvaluation", "waiting_for_admission_check"),
        ("The workload is deactivated", "Deactivated", "deactivated"),
        ("a wording of the future", "ExceedsMaxQuota", "exceeds_max_quota"),
        ("a wording of the future", "Pending", "unknown"),
    ],
)
def test_messages_that_are_not_about_flavors(message, reason, code):
    found = lone(k.refused(message, reason))
    assert (codes(found), found.causes[0].evidence) == ([code], message)


@pytest.mark.parametrize(("maximum", "helps"), [(16, False), (24, None)])
def test_pod_sets_that_fit_only_in_another_order_are_not_called_hopeless(maximum, helps):
    clause = (
        f"insufficient quota for {GPU} in flavor %s, previously considered podsets requests (%d) "
        "+ current podset request (%d) > maximum capacity (%d)"
    )
    clauses = [clause % ("a", 8, 24, maximum), clause % ("b", 0, 24, 8)]
    found = lone(
        k.refused(
            f"couldn't assign flavors to pod set master: {FULL % 'a'}; "
            f"couldn't assign flavors to pod set worker: {', '.join(clauses)}"
        )
    )
    assert (codes(found), found.waiting_helps) == (["exceeds_max_quota"], helps)


def test_the_sums_settle_an_ambiguous_old_wording():
    said = k.no_flavor(f"insufficient unused quota in cohort for {GPU} in flavor a, 8 more needed")
    holder = k.reserved(k.job("ns/holder", "lq", 16), "cq", "a")
    found = by_job(live(*queue({"a": 16}, cohortName="c"), holder, pending("big", 24, said), pending("small", 8, said)))
    assert (codes(found["ns/big"]), found["ns/big"].waiting_helps) == (["exceeds_max_quota"], False)
    assert (codes(found["ns/small"]), found["ns/small"].waiting_helps) == (["waiting_for_quota"], True)


def test_files_with_part_of_a_cohort_do_not_prove_a_job_too_big():
    found = offline([*queue({"a": 16}, cohortName="c"), pending("big", 24)]).everything()[0]
    assert (codes(found), found.waiting_helps) == (["waiting_for_quota"], None)


def test_files_with_the_rest_of_a_cohort_do_unless_kueue_disagrees():
    cohort = [*queue({"a": 16}, cohortName="c"), k.cluster_queue("peer", k.quotas({"a": 4}), cohortName="c")]
    explainer = offline([*cohort, pending("silent", 24), pending("tried", 24, k.no_flavor(FULL % "a"))])
    found = by_job(explainer)
    assert (codes(found["ns/silent"]), codes(found["ns/tried"])) == (["exceeds_max_quota"], ["waiting_for_quota"])
    assert found["ns/tried"].waiting_helps is True
    assert "could lend more" in answers.overview(explainer, answers.Window()).gaps[0]


def test_a_workload_that_was_switched_on_again_is_not_deactivated():
    evicted = k.condition("Evicted", True, "Deactivated", "The workload is deactivated")
    assert codes(lone(evicted)) == ["deactivated"]
    assert codes(lone(evicted, k.no_flavor(FULL % "a"))) == ["waiting_for_quota"]


def test_a_job_that_accepts_fewer_pods_is_not_too_big():
    elastic = pending("elastic", 24, k.no_flavor(TOO_BIG % "a"))
    elastic["spec"]["podSets"][0]["minCount"] = 2
    assert live(*queue({"a": 16}), elastic).everything()[0].waiting_helps is True


def test_a_resource_that_admitted_jobs_have_is_taken_to_be_excluded():
    extra = {"requests": {"rdma/ib": "1"}}
    objects = [*queue({"a": 8}), pending("next", 8, **extra)]
    assert codes(by_job(live(*objects))["ns/next"]) == ["resource_not_covered"]
    holder = k.reserved(k.job("ns/holder", "lq", 8, **extra), "cq", "a")
    assert codes(by_job(live(*objects, holder))["ns/next"]) == ["waiting_for_quota"]


def test_only_the_flavors_own_labels_are_compared():
    def affinity(key):
        terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": ["b"]}]}]
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}

    jobs = [pending("own", 1, affinity=affinity(k.POOL)), pending("other", 1, affinity=affinity("zone"))]
    found = by_job(live(*queue({"a": 8}), *jobs, pending("selector", 1, nodeSelector={k.POOL: "b"})))
    assert [codes(found[f"ns/{name}"]) for name in ("own", "selector", "other")] == [
        ["flavor_mismatch"],
        ["flavor_mismatch"],
        ["unknown"],
    ]


def test_a_strict_queue_is_blocked_by_its_head_but_not_by_those_set_aside():
    objects = queue({"a": 16, "b": 40}, queueingStrategy="StrictFIFO")
    parked = k.workload(k.job("ns/parked", "lq", 8, age=99), spec={"active": False})
    behind = pending("behind", 8, age=10, nodeSelector={k.POOL: "b"})
    found = by_job(live(*objects, parked, behind, pending("head", 24, age=50, nodeSelector={k.POOL: "a"})))
    assert [found[f"ns/{name}"].position for name in ("parked", "head", "behind")] == [None, 1, 2]
    assert (codes(found["ns/behind"]), found["ns/behind"].waiting_helps) == (["blocked_by_queue_head"], False)
    assert "Fix or delete ns/job-head" in found["ns/behind"].causes[0].fix


@pytest.mark.parametrize(
    "said",
    [
        k.refused("LocalQueue lq doesn't exist", "Inadmissible"),
        k.refused("ClusterQueue cq is inactive", "Inadmissible"),
        k.refused("Workload namespace doesn't match ClusterQueue selector"),
        k.no_flavor(TOO_BIG % "a"),
        k.no_flavor(f"resource {GPU} unavailable in ClusterQueue"),
    ],
)
def test_a_message_from_before_the_queue_was_mended_is_not_repeated(said):
    holder = k.reserved(k.job("ns/holder", "lq", 32), "cq", "a")
    objects = [*queue({"a": 32}, queueingStrategy="StrictFIFO"), holder, pending("head", 8, age=50)]
    found = by_job(live(*objects, pending("behind", 24, said)))["ns/behind"]
    assert (codes(found), found.waiting_helps) == (["blocked_by_queue_head", "waiting_for_quota"], True)


def test_a_message_from_before_the_quota_was_cut_promises_nothing():
    workload = pending("big", 24, k.no_flavor(FULL % "a"))
    workload["status"]["resourceRequests"] = [{"name": "main", "resources": {GPU: "24"}}]
    [found] = live(*queue({"a": 16}), workload).everything()
    assert (codes(found), found.waiting_helps) == (["exceeds_max_quota"], False)


def test_a_workload_that_kueue_skipped_as_like_another_gets_its_numbers():
    said = k.refused("Bypassed scheduling evaluation because an equivalent workload recently failed", "ExceedsMaxQuota")
    [found] = live(*queue({"a": 16}), pending("big", 24, said)).everything()
    assert found.causes[0].explanation.startswith("Needs 24 GPUs of flavor a. This queue can never have more than 16")


def test_pods_that_have_finished_neither_hold_quota_nor_ask_for_it():
    done = {"reclaimablePods": [{"name": "main", "count": 1}]}
    holder = k.reserved(k.job("ns/holder", "lq", 16), "cq", "a", **done)
    explainer = live(*queue({"a": 16}), holder, k.workload(k.job("ns/rest", "lq", 24), **done))
    answer = answers.cluster_queue_status(explainer, "cq", answers.Window())
    assert (answer.queue.quota[0].reserved, answer.holders[0].holds[:6]) == (8, "8 GPUs")
    assert answer.workloads[0].causes[0].explanation == "Needs 16 GPUs of flavor a, which is 8 more than is free."


def test_admission_fair_sharing_puts_the_local_queue_that_has_used_least_first():
    def local_queue(name, gpus, weight):
        status = {"fairSharing": {"admissionFairSharingStatus": {"consumedResources": {GPU: gpus}}}}
        return k.local_queue(f"ns/{name}", "cq", fairSharing={"weight": weight}) | {"status": status}

    scope = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    objects = queue({"a": 16}, queueingStrategy="StrictFIFO", admissionScope=scope)
    objects += [local_queue("heavy", "6", "1"), local_queue("light", "8", "2"), local_queue("last", "0", "0")]
    for name, gpus, age in ("last", 8, 90), ("heavy", 8, 50), ("light", 24, 10):
        objects.append(k.workload(k.job(f"ns/{name}", name, gpus, age)))
    found = by_job(live(*objects))
    assert [found[f"ns/{name}"].position for name in ("light", "heavy", "last")] == [1, 2, 3]
    assert (codes(found["ns/heavy"]), found["ns/heavy"].waiting_helps) == (["blocked_by_queue_head"], False)
    assert "fairSharing.weight" in found["ns/heavy"].causes[0].fix


def test_the_fix_for_a_full_queue_offers_only_what_its_policies_allow():
    def fix(status, **spec):
        flavor, cluster_queue, local_queue = queue({"a": 8}, cohortName="c", **spec)
        cluster_queue["status"] |= status
        peer = k.cluster_queue("peer", k.quotas({"a": 8}), cohortName="c")
        holder = k.reserved(k.job("ns/holder", "lq", 16), "cq", "a")
        found = by_job(live(flavor, cluster_queue, local_queue, peer, holder, pending("next", 8)))
        return found["ns/next"].causes[0].fix

    assert fix({}) == "Wait for running workloads to finish, or raise nominalQuota."
    assert "lets it preempt" in fix({}, preemption={"withinClusterQueue": "LowerPriority"})
    assert "fairSharing.weight" in fix({"fairSharing": {"weightedShare": 500}})


def test_a_preemption_for_fair_sharing_is_named():
    found = lone(k.condition("Evicted", True, "Preempted"), k.condition("Preempted", True, "InCohortFairSharing"))
    assert "more than its fair share" in found.causes[0].explanation


def test_a_gated_workload_does_not_head_a_strict_queue():
    gated = pending("gated", 24, k.refused("Admission is gated by: example.com/gate", "AdmissionGated"), age=50)
    holder = k.reserved(k.job("ns/holder", "lq", 16), "cq", "a")
    found = by_job(live(*queue({"a": 16}, queueingStrategy="StrictFIFO"), holder, gated, pending("next", 8)))
    assert (found["ns/gated"].position, found["ns/next"].position) == (None, 1)
    assert codes(found["ns/next"]) == ["waiting_for_quota"]


def test_a_queue_without_a_selector_admits_no_namespace():
    found = live(*queue({"a": 8}, namespaceSelector=None), pending("job", 1)).everything()[0]
    assert codes(found) == ["namespace_not_selected"]
    assert "namespaceSelector: {}" in found.causes[0].fix


def test_borrowers_and_bad_nodes_are_named():
    explainer = live(*stuck_queues())
    explainer.snapshot.node_faults = {"gpu-94": "faulty (Xid 48)"}
    found = by_job(explainer)
    assert "on loan to ClusterQueue speech (8)" in found["vision/segmenter"].causes[0].explanation
    assert (
        found["vision/detector"]
        .causes[0]
        .explanation.endswith(
            "quota for 48 GPUs, and 31 usable on 6 nodes; gpu-94: faulty (Xid 48); gpu-95: cordoned; "
            "gpu-96: only 7 of 8 GPUs healthy."
        )
    )
    holders = answers.cluster_queue_status(explainer, "vision", answers.Window()).holders
    assert [(each.cluster_queue, each.holds[:14]) for each in holders] == [
        ("speech", "24 GPUs (h100)"),
        ("vision", "8 GPUs (h100) "),
    ]


def test_a_job_is_found_through_owners_of_any_kind():
    def owned(item, kind, name):
        item["metadata"]["ownerReferences"] = [{"kind": kind, "name": name}]
        return item

    child, _, pod = k.running(k.job("ns/set-0", "lq", 8), "cq", "a", [], "no room")
    admitted = owned(k.reserved(k.job("ns/set", "lq", 8), "cq", "a"), "JobSet", "set")
    objects = [
        *queue({"a": 8}),
        owned(child, "JobSet", "set"),
        pod,
        admitted,
        owned(pending("x", 24), "NewKind", "new"),
    ]
    for name in ("set", "JobSet/set", "set-0", "pod/set-0-0"):
        assert codes(answers.job_explanation(live(*objects), "ns", name).workload) == ["pods_unschedulable"]
    assert answers.job_explanation(live(*objects), "ns", "new").job == "NewKind/new"
    with pytest.raises(Invalid, match="JobSet/set"):
        answers.job_explanation(live(*objects, owned(pending("y", 1), "RayJob", "set")), "ns", "set")


def test_a_job_made_again_does_not_inherit_the_old_workload():
    job = k.job("ns/again", "lq", 8)
    old = k.workload(job, k.condition("Finished", True, "Succeeded"))
    job["metadata"]["uid"] = "new"
    assert codes(answers.job_explanation(live(*queue({"a": 8}), job, old), "ns", "again").workload) == ["no_workload"]


def test_misspelt_names_get_suggestions():
    explainer, window = live(*stuck_queues()), answers.Window()
    for ask, hint in [
        (lambda: answers.cluster_queue_status(explainer, "visoin", window), "Did you mean vision"),
        (lambda: answers.cluster_queue_status(explainer, "paused", window), "is a LocalQueue"),
        (lambda: answers.local_queue_explanation(explainer, "vision", "trainig", window), "vision/training"),
        (lambda: answers.job_explanation(explainer, "vision", "llm-7b"), "Did you mean llm-70b"),
        (lambda: answers.job_explanation(explainer, "speech", "llm-70b"), "in namespace vision"),
    ]:
        with pytest.raises(NotFound, match=hint):
            ask()


@given(
    st.lists(st.sampled_from([FULL, TOO_BIG, TAINTED]), min_size=1, max_size=5),
    st.from_regex(r"[a-z0-9]{1,9}([.-][a-z0-9]{1,9})?", fullmatch=True),
)
def test_every_clause_is_read(clauses, name):
    obstacles = read_obstacles(k.no_flavor(*(clause % f"{name}{n}" for n, clause in enumerate(clauses)))["message"])
    assert [obstacle.flavor for obstacle in obstacles] == [f"{name}{n}" for n in range(len(clauses))]


@given(st.text(), st.integers(0, 120))
def test_any_message_gets_a_cause(noise, cut):
    assert lone(k.no_flavor((TOO_BIG % "a")[:cut] + noise)).causes


@given(st.data())
def test_a_wrong_value_anywhere_is_explained_or_refused(data):
    objects = stuck_queues()
    for _ in range(2):
        holder, key = objects, data.draw(st.integers(0, len(objects) - 1))
        while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 9)):
            holder = holder[key]
            key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        holder[key], kept = data.draw(st.sampled_from([None, "", "text", -1, 0, True, [], {}, [None]])), holder[key]
        try:
            assert answers.overview(offline(objects), answers.Window()).model_dump_json()
        except HubError as error:
            assert "cannot be read at" in error.message
        holder[key] = kept

from hypothesis import given
from hypothesis import strategies as st

from clusterhub.kueue import answers
from clusterhub.lab import queue_objects as k
from tests.kueue.conftest import live, offline

KEY = ("f", k.GPU)


def queue(name, nominal, used=0, cohort="c", **limits):
    made = k.cluster_queue(name, k.quotas({"f": nominal}, **limits), cohortName=cohort)
    made["status"]["flavorsReservation"] = [{"name": "f", "resources": [{"name": k.GPU, "total": used}]}]
    return made


def share(*objects):
    found = live(*objects).ledger.queues["a"][KEY]
    return found.available, found.maximum


def test_borrowing_needs_a_lender():
    assert share(queue("a", 16, borrowingLimit=8)) == (16, 16)
    assert share(queue("a", 16, borrowingLimit=8), queue("b", 32)) == (24, 24)
    assert share(queue("a", 16), queue("b", 32, lendingLimit=4)) == (20, 20)
    assert share(queue("a", 16), queue("b", 32, cohort="other")) == (16, 16)


def test_a_queue_under_its_quota_can_be_short():
    assert share(queue("a", 16, used=4), queue("b", 8, used=20)) == (0, 24)
    assert share(queue("a", 16, used=4, lendingLimit=6), queue("b", 8, used=14)) == (6, 24)


def test_quota_flows_through_the_tree_within_each_cohorts_limits():
    root = k.make("Cohort", "root", {"resourceGroups": k.quotas({"f": 100})})
    middle = k.make("Cohort", "c", {"parentName": "root", "resourceGroups": k.quotas({"f": 2}, borrowingLimit=10)})
    assert share(root, middle, queue("a", 8, used=3), queue("b", 8, used=95, cohort="root")) == (17, 20)
    assert share(root, middle, queue("a", 8, used=3), queue("b", 8, used=110, cohort="root")) == (5, 20)


def test_v1beta1_names_are_read():
    old = queue("a", 8)
    old["apiVersion"], old["spec"]["cohort"] = "kueue.x-k8s.io/v1beta1", old["spec"].pop("cohortName")
    assert share(old, queue("b", 8)) == (16, 16)


def test_a_cycle_of_cohorts_is_a_cause():
    circle = [k.make("Cohort", "c", {"parentName": "d"}), k.make("Cohort", "d", {"parentName": "c"})]
    answer = answers.cluster_queue_status(live(*circle, k.flavor("f"), queue("a", 8)), "a", answers.Window())
    assert "form a cycle" in answer.summary


def test_unknown_use_is_not_zero():
    row = (
        answers.overview(offline(k.cluster_queue("a", k.quotas({"f": 8}))), answers.Window()).cluster_queues[0].quota[0]
    )
    assert (row.nominal, row.reserved, row.available) == (8, None, None)


_LIMIT = st.none() | st.integers(0, 8)


@given(st.lists(st.tuples(st.integers(0, 8), _LIMIT, _LIMIT, st.sampled_from("cd")), min_size=1, max_size=4))
def test_taking_all_that_is_available_never_overdraws_the_cohort(members):
    used = [0] * len(members)

    def shares():
        queues = []
        for number, (nominal, borrowing, lending, cohort) in enumerate(members):
            limits = {key: n for key, n in (("borrowingLimit", borrowing), ("lendingLimit", lending)) if n is not None}
            queues.append(queue(str(number), nominal, used[number], cohort, **limits))
        return [each[KEY] for each in live(k.make("Cohort", "d", {"parentName": "c"}), *queues).ledger.queues.values()]

    assert all(each.nominal <= each.available == each.maximum for each in shares())
    for number in range(len(members)):
        used[number] = int(shares()[number].available)
    assert [each.available for each in shares()] == [0] * len(members)
    assert sum(used) <= sum(nominal for nominal, *_ in members)

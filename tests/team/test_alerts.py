import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from clusterhub.errors import Invalid
from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from clusterhub.models import Cluster, Node, Run
from clusterhub.models.alerts import Alert, Receiver
from clusterhub.services.alerts import delivery, receivers
from clusterhub.services.alerts.damping import WELL, Watch
from clusterhub.services.alerts.watching import watch_cluster, watch_clusters
from tests.rig import free_port, wait_until


@pytest.fixture
def cluster(admin, webhook):
    receivers.add_receiver.call(admin, {"name": "hook", "url": webhook.url})
    return Cluster.objects.create(environment=admin.environment, name="c", status="ready")


def announcements(states_at, seconds):
    watch, heard = Watch(), []
    for second in range(0, seconds, 5):
        watch.observe(states_at(second), 1000 + second)
        heard.append(watch.announce(1000 + second))
    return [changes for changes in heard if changes]


def test_a_node_that_flaps_for_an_hour_makes_two_alerts():
    def states_at(second):
        return {"a": "down" if second < 3600 and second % 120 < 60 else WELL}

    assert announcements(states_at, 4500) == [{"a": "down"}, {"a": WELL}]


def test_a_rolling_reboot_of_200_makes_a_few_alerts_and_ends_well():
    heard = announcements(lambda second: {f"n{n}": "down" if n <= second < n + 300 else WELL for n in range(200)}, 1500)
    last_heard = {host: state for changes in heard for host, state in changes.items()}
    assert len(heard) <= 3 and set(last_heard.values()) == {WELL}


def test_tests_alert_on_a_change_of_state_and_experiments_never(cluster):
    flagged = {"baseline": {"outcome": "flagged"}}
    for fields in [
        {"status": "passed"},
        {"status": "failed", "full": False},
        {"status": "failed", "interrupted": True},
        {"status": "passed", "result": flagged},
        {"status": "failed"},
        {"status": "failed"},
        {"status": "passed"},
    ]:
        Run.objects.create(environment=cluster.environment, cluster=cluster, kind="test", **{"full": True} | fields)
        watch_clusters()
    assert list(Alert.objects.order_by("pk").values_list("title", flat=True)) == [
        "c: bandwidth dropped under the baseline",
        "c: the full test failed",
        "c: the full test passes again",
    ]


def test_clusters_that_have_not_changed_cost_no_query_of_their_own(cluster, django_assert_num_queries):
    for number in range(20):
        other = Cluster.objects.create(environment=cluster.environment, name=f"c{number}", status="degraded")
        Node.objects.create(cluster=other, host="n", status="up")
        Run.objects.create(environment=cluster.environment, cluster=other, kind="test", full=True, status="failed")
    watch_clusters()
    with django_assert_num_queries(4):
        watch_clusters()
    assert Alert.objects.count() == 20


@pytest.mark.parametrize(("cluster_status", "excluded"), [("provisioning", False), ("ready", True)])
def test_a_node_that_is_awaited_or_excluded_raises_nothing(cluster, cluster_status, excluded):
    Cluster.objects.update(status=cluster_status)
    Node.objects.create(cluster=cluster, host="n", status="down", excluded=excluded)
    for now in (1000, 1030):
        watch_cluster(cluster, now)
    assert not Alert.objects.exists()


def test_nodes_are_grouped_retried_in_order_and_their_words_stay_text(cluster, webhook):
    for number in (1, 2):
        Node.objects.create(cluster=cluster, host=f"n{number}", status="down", status_reason="<!channel> @everyone")
    for now in (1000, 1030):
        watch_cluster(cluster, now)
    cluster.nodes.update(status="up", status_reason="")
    for now in (1100, 1400):
        watch_cluster(cluster, now)

    webhook.status = 500
    for _ in range(2):
        delivery.deliver_to(Receiver.objects.get())
    assert list(Alert.objects.order_by("pk").values_list("attempts", flat=True)) == [1, 0]
    webhook.status = 200
    Alert.objects.update(next_attempt_at=timezone.now())
    delivery.deliver_to(Receiver.objects.get())
    assert [message["title"] for message in webhook.messages] == ["c: 2 nodes down", "c: 2 nodes recovered"]
    assert "n[1-2]. < !channel> @ everyone" in webhook.messages[0]["message"]


@pytest.mark.parametrize("url", ["syslog://", "file:///etc/passwd", "json://127.0.0.1/?%74emplate=/etc/passwd", "x"])
def test_a_receiver_cannot_touch_the_hubs_own_machine(url):
    with pytest.raises(Invalid):
        delivery.service_of(url)


def test_a_failed_test_reaches_a_webhook_and_the_metrics_past_a_dead_receiver(hub, webhook):
    dead = hub.post("/receivers", name="dead", url=f"json://127.0.0.1:{free_port()}")
    assert hub.api.post(f"/receivers/{dead['id']}/test").status_code == 424
    hub.post(f"/receivers/{hub.post('/receivers', name='hook', url=webhook.url)['id']}/test")
    assert "secret-path" not in str(hub.get("/receivers")) + str(hub.get("/audit"))

    with Lab(HEALTHY, pace=0) as lab:
        lab.change("gpu-02", network_speed=0.4)
        assert hub.run_test(hub.add_cluster(**lab.registration(HEALTHY))["id"])["status"] == "failed"
        wait_until(lambda: len(webhook.messages) == 2)
    assert webhook.messages[1]["title"] == "healthy: the full test failed"

    families = text_string_to_metric_families(hub.api.get(f"{hub.url}/metrics").text)
    values = {family.name: [sample.value for sample in family.samples] for family in families}
    assert (values["clusterhub_full_test_passed"], sum(values["clusterhub_nodes"])) == ([0], 4)
    assert hub.client("wrong").get(f"{hub.url}/metrics").status_code == 401
    assert hub.client("wrong").get(f"{hub.url}/health").json() == {"ok": True, "database": True, "worker": True}

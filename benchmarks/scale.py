"""Every page, REST read and MCP read at 5,000 nodes and 50,000 runs, beside a tenth: python -m benchmarks.scale

The rows are copies of real ones from the demo. The cluster that is opened has 256 nodes and half of all the runs; the
other nodes are in clusters of four. Calls are made in this process, where no worker runs, and the best of 7 counts.
"""

import copy
import os
import tempfile
import time
from functools import partial

import django

from tests.hub import Hub
from tests.team import access_table

# These ask nodes or Kubernetes, or need a kind of run that the demo's nodes cannot make.
NOT_STORED = ("queues", "queue_status", "explain", "{any}", "{bundle}", "{setup}", "inspect", "selftest")


def record_real_rows(folder):
    with Hub(folder, "--demo") as hub:
        cluster = hub.wait_for("/clusters/healthy?environment=demo", lambda cluster: cluster["status"] == "ready")
        acceptance = hub.post(f"/clusters/{cluster['id']}/acceptances")
        hub.wait_for(f"/acceptances/{acceptance['id']}")
    return hub


def copies(row, changes):
    """Stores a copy of the row for each set of changes."""
    made = [copy.copy(row) for _ in changes]
    for each, change in zip(made, changes, strict=True):
        vars(each).update({"id": None} | change)
    return type(row).objects.bulk_create(made, batch_size=500)


def grow(cluster, nodes, runs):
    from clusterhub.models import Cluster, Node, Run

    node, test = cluster.nodes.first(), cluster.runs.filter(kind="test").first()
    homes = [cluster] * (256 - cluster.nodes.count())
    numbers = range(Cluster.objects.count(), Cluster.objects.count() + (nodes - Node.objects.count() - len(homes)) // 4)
    others = copies(cluster, [{"name": f"copy-{number}"} for number in numbers])
    added = copies(node, [{"cluster_id": home.pk, "host": f"n{n}"} for n, home in enumerate(homes + others * 4)])
    copies(node.reading, [{"node_id": each.pk} for each in added])
    owners = [cluster if n % 2 else others[n // 2 % len(others)] for n in range(runs - Run.objects.count())]
    copies(test, [{"cluster_id": owner.pk, "parent_id": None} for owner in owners])


def reads(cluster, token):
    from django.contrib.auth.models import User
    from django.test import Client

    from clusterhub.mcp.server import all_tools
    from clusterhub.services.actors import actor_for_token

    ids = {kind: cluster.runs.filter(kind=kind).first().pk for kind in ("test", "diagnosis", "acceptance")}
    ids |= {"cluster": cluster.pk, "node": cluster.nodes.first().pk}
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})
    client.force_login(User.objects.create(username="bench", is_superuser=True))
    compared = {"ids": [ids["test"], ids["test"] + 100]}

    def get(path):
        response = client.get(path, {"environment": "demo"} | (compared if "compare" in path else {}), follow=True)
        assert response.status_code in (200, 409), (path, response.content[-500:])

    def call(tool, arguments):
        actor = actor_for_token(token, environment="demo")
        tool.operation.call(actor, arguments | (compared if "compare" in tool.name else {})).model_dump_json()

    def stored(table):
        return [line.split() for line in table.strip().splitlines() if not any(word in line for word in NOT_STORED)]

    for prefix, table in (("/api/v1", access_table.REST), ("", access_table.PAGES)):
        for _, method, path, *_ in stored(table):
            if method == "GET":
                yield prefix + path, partial(get, prefix + path.format(**ids))
    for role, name, *pairs in stored(access_table.TOOLS):
        if role == "viewer":
            yield name, partial(call, all_tools()[name], dict(pair.format(**ids).split("=") for pair in pairs))


def measure(read):
    from django.db import connection

    queries, times = [], []
    for _ in range(7):
        queries.clear()
        with connection.execute_wrapper(lambda run, *query: queries.append(None) or run(*query)):
            start = time.perf_counter()
            read()
            times.append(time.perf_counter() - start)
    return min(times) * 1000, len(queries)


def main():
    with tempfile.TemporaryDirectory() as folder:
        hub = record_real_rows(folder)
        os.environ.update(CLUSTERHUB_HOME=str(hub.home), DJANGO_SETTINGS_MODULE="clusterhub.config.settings")
        django.setup()
        from clusterhub.models import Cluster, Environment
        from clusterhub.models.readings import Reading

        Environment.objects.update(hidden=False)
        Reading.objects.update(due_at="2999-01-01T00:00Z")  # So that no reading goes stale meanwhile.
        cluster = Cluster.objects.get(name="healthy")
        grow(cluster, 500, 5000)
        all_reads = dict(reads(cluster, hub.token))
        small = {name: measure(read) for name, read in all_reads.items()}
        grow(cluster, 5000, 50_000)
        large = {name: measure(read) for name, read in all_reads.items()}

    by_ratio = sorted(all_reads, key=lambda name: small[name][0] / large[name][0])
    for name in by_ratio:
        (before, few), (after, many) = small[name], large[name]
        print(f"{after / before:4.1f}x  {before:6.1f} -> {after:6.1f} ms  {few:3} -> {many:3} queries  {name}")
    over = [name for name in all_reads if large[name][0] > 2 * small[name][0] or large[name][1] != small[name][1]]
    print(f"{len(all_reads)} reads; over 2x or with other query counts: {', '.join(over) or 'none'}")


if __name__ == "__main__":
    main()

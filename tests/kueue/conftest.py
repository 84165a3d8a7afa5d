import io
import json

import pytest

from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.files import Loader
from clusterhub.kueue.snapshot import Snapshot
from tests.rig import Rig
from tests.rig.kubernetes import KubeApi

# The main cause of each job in the lab's stuck queues, and whether waiting helps it.
STUCK = {
    "speech/unlabelled": ("no_workload", False),
    "speech/typo": ("local_queue_missing", False),
    "speech/on-hold": ("local_queue_inactive", False),
    "speech/serve": ("cluster_queue_missing", False),
    "speech/old-model": ("cluster_queue_inactive", False),
    "interns/first-try": ("namespace_not_selected", False),
    "speech/rdma-bench": ("resource_not_covered", False),
    "vision/cheap-run": ("flavor_mismatch", False),
    "vision/llm-70b": ("exceeds_max_quota", False),
    "vision/segmenter": ("waiting_for_quota", True),
    "vision/nightly": ("waiting_for_quota", True),
    "vision/thumbnails": ("blocked_by_queue_head", True),
    "vision/captions": ("blocked_by_queue_head", True),
    "vision/one-rack": ("topology_does_not_fit", None),
    "vision/scale-up": ("waiting_for_admission_check", True),
    "speech/distil": ("preempted", True),
    "speech/slow-image": ("backing_off", True),
    "speech/gave-up": ("deactivated", False),
    "vision/detector": ("pods_unschedulable", None),
    "speech/licensed": ("unknown", None),
}


@pytest.fixture(scope="module")
def api():
    with Rig(1) as rig:
        server = KubeApi(rig.hosts[0])
        with server.admin:
            yield server


def live(*objects):
    """An explainer that knows it has seen everything, as after reading a cluster."""
    snapshot = Snapshot(complete={"ClusterQueue", "Cohort", "LocalQueue", "ResourceFlavor", "Workload", "Node"})
    for item in objects:
        snapshot.add(item)
    return Explainer(snapshot)


def offline(*files):
    """An explainer of files, each given as bytes, text or data."""
    loader = Loader()
    for content in files:
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        loader.add_file("given", io.BytesIO(text.encode() if isinstance(text, str) else text))
    return Explainer(loader.snapshot())


def by_job(explainer):
    return {f"{each.namespace}/{each.owner.partition('/')[2]}": each for each in explainer.everything()}


def codes(explanation):
    return [cause.code for cause in explanation.causes]

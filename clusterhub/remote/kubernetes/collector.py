"""Collects a debugging bundle's files with read-only calls. Secrets are never asked for."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from clusterhub.errors import Invalid, TooLarge
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.manifest import Manifest, ManifestEntry
from clusterhub.kueue.objects import GROUP, Owner, Pod
from clusterhub.kueue.redaction import Redactor
from clusterhub.kueue.snapshot import Snapshot, read_item
from clusterhub.kueue.words import is_gpu
from clusterhub.remote.kubernetes.client import NAMESPACES, NODES, PAGE_SIZE, PODS, Kubernetes, Object, Resource
from clusterhub.remote.kubernetes.errors import KubernetesError
from clusterhub.remote.kubernetes.queues import kueue_resources, owner_resources

LOG_LINES = 20_000
MOST_CONTROLLER_PODS = 6

_CRDS = Resource("customresourcedefinitions", "CustomResourceDefinition", "apiextensions.k8s.io")
_CONFIG_MAPS = Resource("configmaps", "ConfigMap")
_EVENTS = Resource("events", "Event")
_WEBHOOKS = "admissionregistration.k8s.io"
_WHOLE = [
    NODES,
    NAMESPACES,
    Resource("limitranges", "LimitRange"),
    Resource("mutatingwebhookconfigurations", "MutatingWebhookConfiguration", _WEBHOOKS),
    Resource("validatingwebhookconfigurations", "ValidatingWebhookConfiguration", _WEBHOOKS),
]


class Collector:
    """`progress(phase, fraction)` is called between requests, and may raise to stop."""

    def __init__(
        self, kube: Kubernetes, manifest: Manifest, progress: Callable[[str, float], None], most_bytes: int
    ) -> None:
        self._kube, self._manifest, self._progress, self._room = kube, manifest, progress, most_bytes
        self._redactor = Redactor()
        self.snapshot = Snapshot()
        self._objects: dict[str, list[Object]] = {}
        self._uids: set[str] = set()

    def read(self) -> None:
        kube, kueue = self._kube, kueue_resources(self._kube)
        whole = [*kueue.values(), *kube.discover("kueue.openshift.io").values(), *_WHOLE]
        steps: list[tuple[Resource, Callable[[], Iterable[Object]]]] = [
            *((resource, partial(kube.list, resource)) for resource in whole),
            (_CRDS, lambda: filter(None, (kube.get(_CRDS, str(resource)) for resource in kueue.values()))),
            *((resource, partial(self._related, resource)) for resource in [*owner_resources(kube), PODS]),
            (_CONFIG_MAPS, self._configuration),
            (_EVENTS, self._events),
        ]
        for number, (resource, fetch) in enumerate(steps):
            if self._collect(resource, fetch, 0.8 * number / len(steps)) and resource in whole:
                self._manifest.complete_kinds.append(resource.kind)
        if "Cohort" not in kueue:
            self._manifest.complete_kinds.append("Cohort")

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's name and text. The manifest is whole once they have all been taken."""
        yield from self._logs()
        yield from self._object_files()

    def _collect(self, resource: Resource, fetch: Callable[[], Iterable[Object]], fraction: float) -> bool:
        entry, kept = ManifestEntry(what=str(resource)), self._objects.setdefault(str(resource), [])
        self._manifest.entries.append(entry)
        self._progress(f"reading {resource.plural}", fraction)
        try:
            for raw in fetch():
                kept.append(self._redactor.strip(raw))
                self._take_room(len(json.dumps(kept[-1])))
                self._uids.add(raw["metadata"].get("uid", ""))
                if resource.kind != "Pod":
                    with suppress(Invalid):
                        self.snapshot.add(raw)
                if len(kept) % PAGE_SIZE == 0:
                    self._progress(f"reading {resource.plural} ({len(kept):,})", fraction)
        except KubernetesError as error:
            entry.error = error.message
        entry.count = len(kept)
        return not entry.error

    def _related(self, resource: Resource) -> Iterator[Object]:
        for raw in self._kube.list(resource):
            with suppress(Invalid):
                job = read_item(raw)
                assert isinstance(job, Owner)
                takes_gpus = isinstance(job, Pod) and job.phase == "Running" and any(map(is_gpu, job.spec.requests))
                if job.meant_for_kueue or takes_gpus or _is_controller(raw) or self.snapshot.workloads_of(job):
                    yield raw

    def _controller_pods(self) -> list[Object]:
        return [pod for pod in self._objects[str(PODS)] if _is_controller(pod)][:MOST_CONTROLLER_PODS]

    def _configuration(self) -> Iterator[Object]:
        mounted = {
            (pod["metadata"]["namespace"], volume["configMap"]["name"])
            for pod in self._controller_pods()
            for volume in pod["spec"].get("volumes") or []
            if "kueue" in (volume.get("configMap") or {}).get("name", "")
        }
        yield from filter(None, (self._kube.get(_CONFIG_MAPS, name, namespace) for namespace, name in sorted(mounted)))

    def _events(self) -> Iterator[Object]:
        return (event for event in self._kube.list(_EVENTS) if event["involvedObject"].get("uid", "?") in self._uids)

    def _logs(self) -> Iterator[tuple[str, str]]:
        pods = self._controller_pods()
        if not pods:
            self._manifest.entries.append(ManifestEntry(what="logs", error="No pod of the Kueue controller was found."))
        for pod in pods:
            namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
            statuses = (pod.get("status") or {}).get("containerStatuses") or []
            restarted = [(status["name"], True) for status in statuses if status.get("restartCount")]
            for container, previous in [(each["name"], False) for each in pod["spec"]["containers"]] + restarted:
                self._progress(f"reading the log of {name}", 0.85)
                file = "_".join([namespace, name, container, *["previous"] * previous]).replace("/", "_")
                entry = ManifestEntry(what=f"logs/{file}.log")
                self._manifest.entries.append(entry)
                try:
                    text = self._kube.log(namespace, name, container, lines=LOG_LINES, previous=previous)
                except (KubernetesError, TooLarge) as error:
                    entry.error = error.message
                    continue
                self._take_room(len(text))
                entry.count = text.count("\n")
                yield entry.what, self._redactor.scrub_text(text)

    def _object_files(self) -> Iterator[tuple[str, str]]:
        """The explanations are made from the redacted objects, so they can repeat nothing that was removed."""
        manifest = self._manifest
        clean = Snapshot(manifest.collected_at, set(manifest.complete_kinds), node_faults=manifest.node_faults)
        for name, objects in self._objects.items():
            for start in range(0, len(objects), PAGE_SIZE):
                self._progress(f"writing {name.removesuffix(f'.{GROUP}')}", 0.9)
                items = self._redactor.scrub(objects[start : start + PAGE_SIZE])
                for raw in items:
                    with suppress(Invalid):
                        clean.add(raw)
                lines = ",\n".join(map(json.dumps, items))
                page = f"-{start // PAGE_SIZE + 1}" if start else ""
                yield f"objects/{name}{page}.json", f'{{"apiVersion": "v1", "kind": "List", "items": [\n{lines}\n]}}\n'
        explained = [each.model_dump_json() for each in Explainer(clean).everything() if each.causes]
        manifest.entries.append(ManifestEntry(what="explanations", count=len(explained)))
        yield "explanations.jsonl", "".join(f"{line}\n" for line in explained)

    def _take_room(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLarge("The bundle would pass its size limit.", hint="Delete finished Workloads and Jobs.")


def _is_controller(raw: Object) -> bool:
    metadata = raw["metadata"]
    labels = metadata.get("labels") or {}
    labelled = labels.get("app.kubernetes.io/name") == "kueue" and labels.get("control-plane") == "controller-manager"
    return labelled or metadata["name"].startswith(("kueue-controller-manager", "openshift-kueue-operator"))

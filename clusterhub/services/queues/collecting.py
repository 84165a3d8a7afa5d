"""The job that collects a bundle, and the chore that tidies up after it."""

import io
import logging
import shlex
import shutil
import tarfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from clusterhub.errors import Conflict, HubError, TooLarge
from clusterhub.kueue.gather_flags import checked_flags, timeout_seconds
from clusterhub.kueue.manifest import MANIFEST_FILE, Manifest, ManifestEntry
from clusterhub.kueue.words import count
from clusterhub.models import RunKind, RunStatus
from clusterhub.models.bundles import Bundle
from clusterhub.remote.kubernetes import Kubernetes, must_gather
from clusterhub.remote.kubernetes.collector import Collector
from clusterhub.services.connections import kubernetes_for
from clusterhub.services.jobs import Job, Outcome, every, handles
from clusterhub.services.queues.bundles import KEPT_PER_CLUSTER, MAX_BYTES, OC_WARNING, RETENTION, BundleOptions
from clusterhub.services.queues.readings import node_faults

logger = logging.getLogger(__name__)

# oc's own time-out covers neither starting the pod nor copying from it.
COPY_SECONDS = 300


@handles(RunKind.BUNDLE)
def collect(job: Job) -> Outcome:
    options = BundleOptions.model_validate(job.run.options)
    manifest = Manifest(method=options.method, collected_at=timezone.now())
    folder = Path("bundles", str(job.cluster.environment.workspace_id), options.dest_dir)
    name = f"kueue-{manifest.collected_at:%Y%m%d-%H%M%S}-{job.run.pk}.tar.gz"
    try:
        (settings.HOME / folder).mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise Conflict(f"dest_dir {options.dest_dir} is a file.", hint="Choose another name.") from None
    bundle = Bundle.objects.create(run=job.run, path=str(folder / name))
    try:
        with kubernetes_for(job.cluster) as kube:
            if options.method == "oc":
                return _with_oc(job, kube, bundle, manifest, checked_flags(options.extra_args))
            return _with_api(job, kube, bundle, manifest)
    finally:
        job.save_result(manifest)


@every(seconds=15)
def tidy_bundles() -> None:
    """Finishes the clean-up that a stopped hub or a silent API left undone, and deletes old bundles."""
    seen: Counter[int | None] = Counter()
    for bundle in Bundle.objects.exclude(run__status=RunStatus.RUNNING).select_related("run__cluster").order_by("-pk"):
        cluster = bundle.run.cluster
        if bundle.needs_clean_up and cluster:
            try:
                with kubernetes_for(cluster) as kube:
                    _clean_up(kube, bundle)
            except HubError as error:
                logger.warning("Cannot yet remove what must-gather %s left in the cluster: %s", bundle.pk, error)
                continue
        archive = settings.HOME / bundle.path
        _draft(archive).unlink(missing_ok=True)
        fresh = archive.exists() and bundle.run.created_at > timezone.now() - RETENTION
        seen[bundle.run.cluster_id] += fresh
        if not fresh or seen[bundle.run.cluster_id] > KEPT_PER_CLUSTER:
            archive.unlink(missing_ok=True)
            bundle.delete()


def _with_api(job: Job, kube: Kubernetes, bundle: Bundle, manifest: Manifest) -> Outcome:
    def progress(phase: str, fraction: float) -> None:
        _stop_if_asked(job)
        job.phase(phase, fraction)

    collector = Collector(kube, manifest, progress, MAX_BYTES)
    collector.read()
    manifest.node_faults = node_faults(job.cluster, collector.snapshot)
    with _archive(bundle, manifest) as archive:
        _add_texts(archive, collector.files())
    job.log("".join(f"{entry.what}: {entry.error or entry.count}\n" for entry in manifest.entries))
    failed = [entry for entry in manifest.entries if entry.error]
    if not {"Workload", "ClusterQueue"} & set(manifest.complete_kinds):
        return Outcome(False, f"Kueue's objects could not be read. {failed[0].error}")
    parts = f"Collected {len(manifest.entries) - len(failed)} of {count(len(manifest.entries), 'part')}"
    return Outcome(True, f"{parts}; the manifest says what is missing." if failed else f"{parts}.")


def _with_oc(job: Job, kube: Kubernetes, bundle: Bundle, manifest: Manifest, flags: dict[str, str]) -> Outcome:
    folder = _scratch(bundle)
    argv = must_gather.command(job.cluster.must_gather_image, flags, folder)
    deadline = time.monotonic() + timeout_seconds(flags) + COPY_SECONDS

    def watch() -> None:
        _stop_if_asked(job)
        if time.monotonic() > deadline:
            raise Conflict("must-gather ran out of time.", hint="Give a longer --timeout.")
        if sum(path.lstat().st_size for path in folder.rglob("*") if path.exists()) > MAX_BYTES:
            raise TooLarge(f"The bundle passed its limit of {MAX_BYTES >> 20:,} MiB.", hint="Try --since.")

    job.add_command(shlex.join(argv))
    job.log(f"{OC_WARNING}\nWhat it prints is in the archive, as {must_gather.OUTPUT_FILE}.\n")
    job.phase("running oc adm must-gather", 0.1)
    folder.mkdir(mode=0o700)
    Bundle.objects.filter(pk=bundle.pk).update(needs_clean_up=True)
    try:
        status = must_gather.run(kube, argv, folder, watch, own_account=job.cluster.hub_account)
        files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
        error = must_gather.complaint(folder) if status else ""
        manifest.entries.append(ManifestEntry(what="oc adm must-gather", count=len(files), error=error))
        job.phase("writing the archive", 0.9)
        with _archive(bundle, manifest) as archive:
            for path in files:
                archive.add(path, str(path.relative_to(folder)))
    finally:
        cleaning = ManifestEntry(what="removal of the namespace and the cluster-admin binding")
        manifest.entries.append(cleaning)
        try:
            job.log(f"Removed namespace {_clean_up(kube, bundle) or '(none was made)'} and its binding.\n")
        except HubError as problem:
            cleaning.error = f"Not done yet, and tried again until it is. {problem.message}"
    if cleaning.error:
        return Outcome(False, f"The cluster-admin binding may still exist. {cleaning.error}")
    return Outcome(not status, f"must-gather failed: {error}" if status else f"Collected {count(len(files), 'file')}.")


def _clean_up(kube: Kubernetes, bundle: Bundle) -> str | None:
    namespace = must_gather.clean_up(kube, _scratch(bundle))
    shutil.rmtree(_scratch(bundle), ignore_errors=True)
    Bundle.objects.filter(pk=bundle.pk).update(needs_clean_up=False)
    return namespace


@contextmanager
def _archive(bundle: Bundle, manifest: Manifest) -> Iterator[tarfile.TarFile]:
    """It gets its name only once it is whole."""
    path = settings.HOME / bundle.path
    try:
        with tarfile.open(_draft(path), "x:gz", compresslevel=3) as archive:
            yield archive
            _add_texts(archive, [(MANIFEST_FILE, manifest.model_dump_json(indent=2))])
        _draft(path).rename(path)
    finally:
        _draft(path).unlink(missing_ok=True)


def _add_texts(archive: tarfile.TarFile, files: Iterable[tuple[str, str]]) -> None:
    for name, text in files:
        content, header = text.encode(errors="replace"), tarfile.TarInfo(name)
        header.size, header.mtime = len(content), int(time.time())
        archive.addfile(header, io.BytesIO(content))


def _draft(archive: Path) -> Path:
    return archive.with_name(f".{archive.name}")


def _scratch(bundle: Bundle) -> Path:
    return Path(settings.HOME, "bundles", f"must-gather-{bundle.pk}")


def _stop_if_asked(job: Job) -> None:
    if job.stop.is_set():
        raise HubError("Stopped.")

"""Asking for a debugging bundle, following it and downloading it."""

import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

from django.conf import settings
from django.urls import reverse
from pydantic import Field, StringConstraints, field_validator

from clusterhub.errors import Busy, Conflict, Forbidden, Invalid
from clusterhub.kueue.gather_flags import checked_flags
from clusterhub.kueue.manifest import Manifest, ManifestEntry, Method
from clusterhub.models import Role, Run, RunKind, RunStatus
from clusterhub.models.bundles import Bundle
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.downloads import Download
from clusterhub.services.jobs import enqueue
from clusterhub.services.lookup import find_run
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.queues.readings import ClusterChoice, find_kubernetes
from clusterhub.services.runs import RunState

RETENTION = timedelta(days=7)
KEPT_PER_CLUSTER = 10
MAX_BYTES = 2**30
OC_WARNING = (
    "oc adm must-gather runs the image under a temporary cluster-admin binding, and its output is not redacted."
)


class BundleOptions(Input):
    method: Method = Field(
        "api",
        description="api (default) only reads, redacts, and works on any Kubernetes. oc runs `oc adm must-gather`, "
        "which creates a cluster-admin binding, and needs an admin.",
    )
    dest_dir: str = Field(
        "",
        max_length=200,
        description="A relative folder, such as incident-42, under the workspace's bundle folder in the hub's data "
        "folder. Nothing is overwritten. Default: that folder itself.",
    )
    extra_args: list[Annotated[str, StringConstraints(max_length=300)]] = Field(
        default_factory=list,
        max_length=10,
        description="Flags for method oc, such as ['--since=2h']. Only --timeout (up to 1h), --since, --since-time, "
        "--volume-percentage and --node-name. Default: none.",
    )

    @field_validator("dest_dir")
    @classmethod
    def _is_relative(cls, folder: str) -> str:
        folder = folder.removeprefix("./").removesuffix("/") if folder != "/" else folder
        if folder and not all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", part) for part in folder.split("/")):
            raise ValueError("Give a relative folder name of letters, digits, dots, dashes and underscores")
        return folder


class CollectBundle(BundleOptions):
    cluster: ClusterChoice = None


class BundleRef(Input):
    id: Reference = Field(description="The id that starting the bundle returned.")


class BundleState(RunState):
    method: Method = Field(description="How it is collected.")
    warning: str = Field(description="What this method does to the cluster. Empty if it only reads.")
    manifest: list[ManifestEntry] = Field(description="What was collected and what failed, failures first.")
    file: str | None = Field(description="The archive, relative to the hub's data folder. Null if there is none.")
    size_bytes: int | None = Field(description="The archive's size.")
    download_path: str | None = Field(description="GET this path on the hub, with the token, for the archive.")
    expires_at: datetime | None = Field(description="When the archive is deleted, at the latest.")


@operation(Role.OPERATOR)
def collect_bundle(actor: Actor, request: CollectBundle) -> BundleState:
    """Starts collecting a Kueue debugging bundle, and returns at once."""
    cluster = find_kubernetes(actor, request.cluster)
    if request.method == "oc":
        if not actor.is_admin:
            raise Forbidden(f"Method oc is for admins only: {OC_WARNING}", hint="Use method api.")
        checked_flags(request.extra_args)
        if not cluster.must_gather_image:
            raise Conflict(
                f"{cluster.name} has no must-gather image.", hint="Set one in its settings, or use method api."
            )
    elif request.extra_args:
        raise Invalid("extra_args are flags for method oc.", hint="Leave them out, or set method to oc.")
    if running := cluster.runs.filter(kind=RunKind.BUNDLE, status=RunStatus.RUNNING).first():
        raise Busy(f"Bundle {running.pk} of {cluster.name} is still being collected.", hint="Wait for it or cancel it.")
    options = BundleOptions(**request.model_dump(exclude={"cluster"}))
    return describe_bundle(enqueue(actor, cluster, RunKind.BUNDLE, options, exclusive=False))


@operation(Role.VIEWER)
def get_bundle(actor: Actor, request: BundleRef) -> BundleState:
    """Gives a bundle's progress, its manifest and where to download it."""
    return describe_bundle(find_run(actor, request.id, RunKind.BUNDLE))


@operation(Role.OPERATOR)
def download_bundle(actor: Actor, request: BundleRef) -> Download:
    """Downloads a bundle. One made by oc is not redacted, so it is for admins only."""
    run = find_run(actor, request.id, RunKind.BUNDLE)
    if run.options["method"] == "oc":
        actor.require(Role.ADMIN)
    if run.running:
        raise Busy(f"Bundle {run.pk} is still being collected.", hint="Wait for it to end.")
    if not (archive := _archive(run)):
        raise Conflict(f"Bundle {run.pk} has no archive: it failed, or has expired.", hint="Collect a new one.")
    audit.record(actor, "bundle.download", run.cluster.name if run.cluster else "", f"bundle {run.pk}")
    return Download(archive.name, "application/gzip", archive)


def describe_bundle(run: Run) -> BundleState:
    archive = _archive(run)
    entries = Manifest.model_validate(run.result).entries if run.result else []
    return BundleState.of(
        run,
        method=run.options["method"],
        warning=OC_WARNING if run.options["method"] == "oc" else "",
        manifest=sorted(entries, key=lambda entry: not entry.error),
        file=archive and str(archive.relative_to(settings.HOME)),
        size_bytes=archive and archive.stat().st_size,
        download_path=archive and reverse("api:download_bundle", args=[run.pk]),
        expires_at=archive and run.created_at + RETENTION,
    )


def _archive(run: Run) -> Path | None:
    bundle = None if run.running else Bundle.objects.filter(run=run).first()
    return path if bundle and (path := settings.HOME / bundle.path).is_file() else None

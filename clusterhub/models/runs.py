"""Background work. The run row is both the queue and the record."""

from django.db import models
from django.utils import timezone

from clusterhub.models.access import Environment
from clusterhub.models.clusters import Cluster


class RunKind(models.TextChoices):
    TEST = "test"
    DIAGNOSIS = "diagnosis"
    ACCEPTANCE = "acceptance"
    SETUP = "setup"
    BUNDLE = "bundle"


class RunStatus(models.TextChoices):
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Worker(models.Model):
    """A process that takes runs. Its heartbeat is the lease on all of them."""

    id = models.CharField(primary_key=True, max_length=32)
    seen_at = models.DateTimeField()


class Chore(models.Model):
    """When a piece of recurring work is next due. The worker that moves the time on does the work."""

    name = models.CharField(primary_key=True, max_length=200)
    due_at = models.DateTimeField()


class RunQuerySet(models.QuerySet["Run"]):
    def decisive(self) -> "RunQuerySet":
        """The tests that can change a cluster's status or raise an alert."""
        ended = [RunStatus.PASSED, RunStatus.FAILED]
        return self.filter(kind=RunKind.TEST, full=True, imported=False, interrupted=False, status__in=ended)

    def newest_of_each(self, clusters: models.QuerySet[Cluster]) -> "RunQuerySet":
        """One of these runs for each cluster that has any."""
        newest = self.filter(cluster=models.OuterRef("pk")).order_by("-pk").values("pk")[:1]
        return Run.objects.filter(pk__in=clusters.values(run=models.Subquery(newest)))


class Run(models.Model):
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="runs")
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="runs")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    kind = models.CharField(max_length=16, choices=RunKind)
    name = models.CharField(max_length=200, blank=True)
    requested_by = models.TextField()
    options = models.JSONField(default=dict)
    hosts = models.JSONField(default=list)
    hourly_rate = models.FloatField(null=True)  # Of these hosts, when the run was asked for.
    # A default all-reduce on all the machines: the only kind of test that can change a cluster's status.
    full = models.BooleanField(default=False)
    forced = models.BooleanField(default=False)  # An admin allowed faulty or unknown GPUs.
    imported = models.BooleanField(default=False)

    exclusive = models.BooleanField(default=True)  # Holds the cluster while it runs.
    worker_id = models.CharField(max_length=32, blank=True)  # Blank while queued.
    cancel_requested = models.BooleanField(default=False)
    interrupted = models.BooleanField(default=False)  # Ended for a reason that says nothing about the cluster.

    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.RUNNING)
    phase = models.TextField(default="queued")
    progress = models.FloatField(default=0)
    summary = models.TextField(blank=True)
    command = models.TextField(blank=True)
    result = models.JSONField(null=True)
    # Copied from the result, so that lists and trends need not load it.
    peak_busbw_gb_s = models.FloatField(null=True)
    rating = models.CharField(max_length=16, blank=True)

    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster"], condition=models.Q(status="running", exclusive=True), name="one_active_run"
            )
        ]
        indexes = [
            models.Index(fields=["cluster", "kind", "-id"], name="runs_of_cluster"),
            models.Index(fields=["environment", "kind", "-id"], name="runs_of_environment"),
            models.Index(fields=["status"], name="runs_by_status"),
        ]

    @property
    def running(self) -> bool:
        return self.status == RunStatus.RUNNING

    @property
    def seconds(self) -> float | None:
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds() if self.started_at else None

    @property
    def cost(self) -> float | None:
        return None if self.hourly_rate is None else round(self.hourly_rate * (self.seconds or 0) / 3600, 4)


class RunEvent(models.Model):
    """A step of progress, numbered so that a browser that reconnects can ask for the rest."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    kind = models.CharField(max_length=32)
    data = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "seq"], name="one_event_per_number")]

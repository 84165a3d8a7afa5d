"""What was last read from each node."""

from django.db import models
from django.utils import timezone

from clusterhub.models.clusters import Node


class Reading(models.Model):
    node = models.OneToOneField(Node, models.CASCADE, primary_key=True, related_name="reading")
    tried_at = models.DateTimeField(null=True)  # When the latest probe began, whatever came of it.
    observed_at = models.DateTimeField(null=True)  # When the latest one that answered began.
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    leased_until = models.DateTimeField(null=True)  # While a worker is refreshing it.
    error = models.JSONField(null=True)  # Why the latest probe did not answer.

    # Copies from the outline, by which lists are filtered and a cluster's hardware is discovered.
    gpu_states = models.TextField(blank=True)  # Each state that occurs, between commas.
    available_gpus = models.PositiveSmallIntegerField(default=0)
    gpu_type = models.TextField(blank=True)
    interconnect = models.TextField(blank=True)
    most_gpus = models.PositiveSmallIntegerField(null=True)  # A GPU that vanishes must not lower what is expected.

    facts = models.JSONField(default=dict)  # By which schedulers know the node.
    known_gpus = models.JSONField(default=dict)  # UUID: [bus id, serial].
    # JSON kept as text, which pydantic reads and writes several times faster. The large one comes last in the row.
    views = models.TextField(default="[]")
    outline = models.TextField(default="{}")
    inspection = models.TextField(blank=True)


class GpuChange(models.Model):
    """A GPU that the node did not have before."""

    node = models.ForeignKey(Node, models.CASCADE, related_name="gpu_changes")
    at = models.DateTimeField()
    bus_id = models.CharField(max_length=20)
    old_uuid = models.TextField(blank=True)
    old_serial = models.TextField(blank=True)
    new_uuid = models.TextField()
    new_serial = models.TextField(blank=True)

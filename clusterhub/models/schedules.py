"""Tests that start by themselves."""

from django.db import models

from clusterhub.models.clusters import Cluster
from clusterhub.models.runs import Run


class Schedule(models.Model):
    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="schedule")
    cron = models.CharField(max_length=200)
    time_zone = models.CharField(max_length=64)
    next_at = models.DateTimeField()


class Firing(models.Model):
    """A time at which a schedule was due: the test that it started, or why it started none."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="firings")
    due_at = models.DateTimeField()
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    skipped_because = models.TextField(blank=True)

"""Where alerts go, what has been announced, and what is still to be delivered."""

from django.db import models
from django.utils import timezone

from clusterhub.models.access import Workspace
from clusterhub.models.clusters import Cluster
from clusterhub.models.fields import EncryptedTextField


class Receiver(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="receivers")
    name = models.CharField(max_length=64)
    service = models.CharField(max_length=64)
    url = EncryptedTextField()


class AlertState(models.Model):
    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    watch = models.JSONField(default=dict)


class Alert(models.Model):
    receiver = models.ForeignKey(Receiver, models.CASCADE, related_name="alerts")
    title = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveSmallIntegerField(default=0)
    # Null once it is delivered or given up.
    next_attempt_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    delivered_at = models.DateTimeField(null=True)

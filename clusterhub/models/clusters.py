"""Machines, and how to reach them."""

from django.db import models
from django.utils import timezone

from clusterhub.models.access import Environment
from clusterhub.models.fields import EncryptedTextField


class ClusterStatus(models.TextChoices):
    PROVISIONING = "provisioning"
    INSTALLING = "installing"
    READY = "ready"
    DEGRADED = "degraded"
    TERMINATING = "terminating"
    TERMINATED = "terminated"
    FAILED = "failed"


class NodeStatus(models.TextChoices):
    PENDING = "pending"  # Not contacted yet.
    UNTRUSTED = "untrusted"  # Its host key waits to be accepted.
    UP = "up"
    FAULTY = "faulty"
    DOWN = "down"


class ClusterQuerySet(models.QuerySet["Cluster"]):
    def in_service(self) -> "ClusterQuerySet":
        """The clusters that background work may contact."""
        return self.filter(environment__hidden=False).exclude(status__in=Cluster.RETIRED)


class Cluster(models.Model):
    """Machines that are tested together. A standalone instance is a cluster of one, listed apart."""

    RETIRED = (ClusterStatus.TERMINATING, ClusterStatus.TERMINATED)

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="clusters")
    name = models.CharField(max_length=64)
    standalone = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    location = models.CharField(max_length=100, blank=True)
    hourly_rate_per_node = models.FloatField(null=True)

    status = models.CharField(max_length=16, choices=ClusterStatus, default=ClusterStatus.PROVISIONING)
    status_reason = models.TextField(blank=True)
    # Until when silent machines are awaited rather than down. Null once all have answered.
    provision_deadline = models.DateTimeField(null=True)

    declared_gpu_type = models.CharField(max_length=100, blank=True)
    declared_gpus_per_node = models.PositiveSmallIntegerField(null=True)
    declared_interconnect = models.CharField(max_length=100, blank=True)
    discovered_gpu_type = models.TextField(blank=True)
    discovered_gpus_per_node = models.PositiveSmallIntegerField(null=True)
    discovered_interconnect = models.TextField(blank=True)

    ssh_user = models.CharField(max_length=64, blank=True)
    ssh_port = models.PositiveIntegerField(null=True)
    ssh_private_key = EncryptedTextField(blank=True)
    jump_host = models.CharField(max_length=330, blank=True)
    trust_host_keys = models.BooleanField(default=False)
    # May use the hub account's own SSH config, agent, key files and kubeconfig. Only the administrator grants it.
    hub_account = models.BooleanField(default=False)

    engine = models.CharField(max_length=16, default="auto")
    nccl_tests_dir = models.TextField(blank=True)
    python = models.TextField(blank=True)
    env = models.JSONField(default=dict)
    # The interface by which the nodes reach each other, where an admin overrides what is discovered.
    peer_interface = models.CharField(max_length=32, blank=True)

    stack = models.CharField(max_length=16, default="none")
    kubeconfig = EncryptedTextField(blank=True)
    must_gather_image = models.TextField(blank=True)
    scheduler_settings = models.JSONField(default=dict)
    discovery_error = models.TextField(blank=True)  # Why the scheduler could not list the nodes.

    contracted_busbw_gb_s = models.FloatField(null=True)
    margin_percent = models.FloatField(default=15)
    baseline = models.ForeignKey("Run", models.SET_NULL, null=True, related_name="+")

    objects = ClusterQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["environment", "name"], condition=~models.Q(status="terminated"), name="one_cluster_per_name"
            )
        ]

    @property
    def gpu_type(self) -> str:
        return self.declared_gpu_type or self.discovered_gpu_type

    @property
    def gpus_per_node(self) -> int | None:
        return self.discovered_gpus_per_node if self.declared_gpus_per_node is None else self.declared_gpus_per_node

    @property
    def interconnect(self) -> str:
        return self.declared_interconnect or self.discovered_interconnect

    @property
    def retired(self) -> bool:
        return self.status in self.RETIRED


class SshHost(models.Model):
    host = models.CharField(max_length=330)  # As registered: [user@]name[:port].
    host_key = models.TextField(blank=True)  # Pinned.
    offered_host_key = models.TextField(blank=True)  # New or changed, and waiting to be accepted.

    class Meta:
        abstract = True


class Gateway(SshHost):
    """A jump host or a Slurm login node: dialled, but not tested."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="gateways")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "host"], name="one_gateway_per_host")]


class Node(SshHost):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="nodes")
    # Each of these is blank unless it differs from what `host` or the node itself says.
    dial = models.CharField(max_length=330, blank=True)
    scheduler_name = models.CharField(max_length=253, blank=True)
    peer_address = models.CharField(max_length=253, blank=True)
    peer_interface = models.CharField(max_length=32, blank=True)

    discovered = models.BooleanField(default=False)  # Listed by the scheduler, not by a user.
    excluded = models.BooleanField(default=False)
    status = models.CharField(max_length=16, choices=NodeStatus, default=NodeStatus.PENDING)
    status_reason = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True)  # When `status` was last established.

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["cluster", "host"], name="one_node_per_host")]

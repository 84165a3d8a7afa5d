"""Who may see and do what, and the record of what they did."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from clusterhub.models.fields import EncryptedTextField


class Role(models.TextChoices):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


class Workspace(models.Model):
    name = models.CharField(max_length=64, unique=True)
    public_key = models.TextField()
    private_key = EncryptedTextField()


class Environment(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="environments")
    name = models.CharField(max_length=64)
    # The lab: for the administrator only, and hidden unless `serve --demo` is running it.
    simulated = models.BooleanField(default=False)
    hidden = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_environment_per_name")]


class Member(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_role_per_member")]


class Token(models.Model):
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="tokens")
    # Null for a token made on the hub's command line, which belongs to the instance administrator.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="tokens")
    made_with = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=64)
    role = models.CharField(max_length=16, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)


class Invitation(models.Model):
    """A one-time link. It resets `user`'s password, or admits someone to `workspace`, or creates the administrator."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, related_name="invitations")
    role = models.CharField(max_length=16, choices=Role, blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()


class LoginAttempt(models.Model):
    """A login that has not succeeded. In the database, so that the limit holds across processes."""

    username = models.CharField(max_length=150)
    address = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)


class AuditEntry(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    action = models.CharField(max_length=64)
    subject = models.TextField()
    detail = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["workspace", "-id"], name="audit_newest_first")]

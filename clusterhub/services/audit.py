"""The trail of who changed what."""

from datetime import datetime

from pydantic import BaseModel

from clusterhub.models import AuditEntry, Role
from clusterhub.services.actors import Actor
from clusterhub.services.operations import operation
from clusterhub.services.paging import Page, Paged, page_of


class AuditLine(BaseModel, from_attributes=True):
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str


def record(actor: Actor, action: str, subject: str, detail: str = "") -> None:
    AuditEntry.objects.create(
        workspace=actor.workspace, actor=actor.name, action=action, subject=subject, detail=detail[:2000]
    )


@operation(Role.ADMIN)
def list_audit_entries(actor: Actor, request: Paged) -> Page[AuditLine]:
    """Lists who changed what in the workspace, newest first."""
    entries, cursor = page_of(AuditEntry.objects.filter(workspace=actor.workspace), request)
    return Page(items=[AuditLine.model_validate(entry) for entry in entries], next_cursor=cursor)

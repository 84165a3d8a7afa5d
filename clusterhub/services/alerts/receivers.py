"""Setting up where a workspace's alerts go."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.errors import NotFound
from clusterhub.models import Role
from clusterhub.models.alerts import Alert, Receiver
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.alerts.delivery import send, service_of
from clusterhub.services.operations import Done, Id, Input, Name, operation
from clusterhub.services.paging import Page, Paged, page_of


class ReceiverLine(BaseModel, from_attributes=True):
    id: int
    name: str
    service: str = Field(description="Slack, E-Mail, JSON and so on. The URL is never returned.")


class AlertLine(BaseModel):
    receiver: str
    title: str
    body: str
    created_at: datetime
    status: Literal["delivered", "pending", "failed"]
    attempts: int


class NewReceiver(Input):
    name: Name = Field(description="What to call it.")
    url: str = Field(max_length=2000, description="An Apprise URL, or the address of a Slack or Discord webhook.")


class ReceiverRef(Input):
    id: Id = Field(description="The receiver's id.")


def _find(actor: Actor, pk: int) -> Receiver:
    receiver = actor.workspace.receivers.filter(pk=pk).first()
    if receiver is None:
        raise NotFound(f"There is no receiver {pk}.")
    return receiver


@operation(Role.ADMIN)
def add_receiver(actor: Actor, request: NewReceiver) -> ReceiverLine:
    """Sends the workspace's alerts to one more place."""
    receiver = actor.workspace.receivers.create(name=request.name, url=request.url, service=service_of(request.url))
    audit.record(actor, "receiver.add", receiver.name, receiver.service)
    return ReceiverLine.model_validate(receiver)


@operation(Role.ADMIN)
def list_receivers(actor: Actor, request: Paged) -> Page[ReceiverLine]:
    """Lists where the workspace's alerts go."""
    receivers, cursor = page_of(actor.workspace.receivers.all(), request)
    return Page(items=[ReceiverLine.model_validate(receiver) for receiver in receivers], next_cursor=cursor)


@operation(Role.ADMIN)
def remove_receiver(actor: Actor, request: ReceiverRef) -> Done:
    """Stops sending alerts to a receiver."""
    receiver = _find(actor, request.id)
    receiver.delete()
    audit.record(actor, "receiver.remove", receiver.name)
    return Done(message=f"Removed {receiver.name}.")


@operation(Role.ADMIN)
def try_receiver(actor: Actor, request: ReceiverRef) -> Done:
    """Sends a test message now."""
    receiver = _find(actor, request.id)
    audit.record(actor, "receiver.test", receiver.name)
    send(receiver, "ClusterHub test message", f"Alerts of workspace {actor.workspace.name} will arrive here.")
    return Done(message=f"{receiver.name} took the test message.")


@operation(Role.ADMIN)
def list_alerts(actor: Actor, request: Paged) -> Page[AlertLine]:
    """Lists the alerts of the last 90 days, newest first, and whether each was delivered."""
    own = Alert.objects.filter(receiver__workspace=actor.workspace).select_related("receiver")
    alerts, cursor = page_of(own.defer("receiver__url"), request)
    lines = [
        AlertLine(
            **{name: getattr(alert, name) for name in ("title", "body", "created_at", "attempts")},
            receiver=alert.receiver.name,
            status="delivered" if alert.delivered_at else "pending" if alert.next_attempt_at else "failed",
        )
        for alert in alerts
    ]
    return Page(items=lines, next_cursor=cursor)

from typing import Any

from clusterhub.management.base import HubCommand
from clusterhub.models import LoginAttempt
from clusterhub.services import audit
from clusterhub.services.access.links import administrator_link
from clusterhub.services.actors import system_actor


class Command(HubCommand):
    help = "Prints a one-time link with which the administrator chooses a new password."

    def handle(self, **_: Any) -> str:
        link = administrator_link()
        LoginAttempt.objects.all().delete()
        audit.record(system_actor("command line", self.environment), "member.reset_password", "the administrator")
        return link.url or f"http://127.0.0.1:8000{link.path}\nChange the address and port if the hub is elsewhere."

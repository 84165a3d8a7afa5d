from argparse import ArgumentParser
from typing import Any

from clusterhub.management.base import HubCommand
from clusterhub.models import Role
from clusterhub.services.access.tokens import create_token
from clusterhub.services.actors import system_actor


class Command(HubCommand):
    help = "Prints a new token of the hub's administrator, for the first workspace."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("name", help="What the token is for.")
        parser.add_argument("--role", choices=Role.values, default="admin", help="Default: admin.")

    def handle(self, *, name: str, role: str, **_: Any) -> str:
        return create_token.call(system_actor("command line", self.environment), {"name": name, "role": role}).token

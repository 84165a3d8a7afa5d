"""`clusterhub COMMAND`, and `manage.py COMMAND` in a checkout."""

import importlib
import importlib.util
import os
import sys

from clusterhub import __version__
from clusterhub.errors import HubError

USAGE = """usage: clusterhub COMMAND [--help]

  serve [--host] [--port] [--demo]   Run the hub: pages, REST, MCP and a worker
  worker                             Run one more worker
  mcp                                Serve MCP on stdio, acting as CLUSTERHUB_TOKEN
  token create NAME [--role]         Print a new token
  recover                            Print a link that resets the administrator's password
  parse FILE [--json]                Read an nccl-tests log
  explain-queues PATH [--json]       Explain Kueue's queues from a bundle or YAML
  backup FILE                        Write the hub's data to a file
  restore FILE                       Fill an empty data folder from a backup"""


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help", "help"):
        print(USAGE)
        return 0
    if command in ("--version", "version"):  # Django would answer with its own.
        print(f"clusterhub {__version__}")
        return 0
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "clusterhub.config.settings")
    offline = f"clusterhub.management.offline.{command.replace('-', '_')}"
    try:
        if command.replace("-", "").isalpha() and importlib.util.find_spec(offline):
            return int(importlib.import_module(offline).main(arguments))
        _run_in_django([command, *arguments])
    except (HubError, OSError) as error:
        print(f"clusterhub: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run_in_django(arguments: list[str]) -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    try:
        django.setup()
        execute_from_command_line(["clusterhub", *arguments])
    except ImproperlyConfigured as error:
        raise HubError(str(error)) from error
    except OperationalError as error:
        raise HubError(f"Cannot use the hub's data: {error}", hint="Check CLUSTERHUB_HOME and DATABASE_URL.") from error

"""What every command with a database does first."""

import contextlib
import resource
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from filelock import FileLock

from clusterhub.errors import Conflict
from clusterhub.home import POSTGRESQL_MARK
from clusterhub.management.archive import copy_sqlite
from clusterhub.services.access.workspaces import default_environment


class HubCommand(BaseCommand):
    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> str | None:
        _raise_file_limit()
        with FileLock(Path(settings.HOME, "migrate.lock")):
            _migrate()
            if connection.vendor == "postgresql":
                Path(settings.HOME, POSTGRESQL_MARK).touch()
            self.environment = default_environment()
        return super().execute(*args, **options)


def _raise_file_limit() -> None:
    """Each node takes a socket, and the usual soft limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    applied = executor.loader.applied_migrations
    if applied.keys() - executor.loader.graph.nodes.keys():
        raise Conflict("This data was written by a newer ClusterHub.", hint="Upgrade, or restore an earlier backup.")
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    if applied and connection.vendor == "sqlite":
        copy = Path(settings.HOME, "backups", f"before-migration-{timezone.now():%Y%m%d-%H%M%S}.sqlite3")
        copy.parent.mkdir(mode=0o700, exist_ok=True)
        copy_sqlite(Path(connection.settings_dict["NAME"]), copy)
    call_command("migrate", verbosity=0, skip_checks=True)

"""A backup: one zip file with the database, the secret key and the files of the data folder."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

from clusterhub.errors import Conflict, HubError, Invalid, NotFound
from clusterhub.home import DATABASE_FILE, SECRET_FILE, database_url

POSTGRESQL_DUMP = "postgresql.dump"
# What a running hub keeps for itself, and earlier backups.
_LEFT_OUT = ("workers", "backups")


def copy_sqlite(source: Path, target: Path) -> None:
    """A consistent copy, even while the hub writes."""
    with contextlib.closing(sqlite3.connect(source)) as live, contextlib.closing(sqlite3.connect(target)) as copy:
        live.backup(copy)


def write_backup(home: Path, file: Path) -> None:
    if not (home / SECRET_FILE).exists():
        raise NotFound(f"{home} holds no hub.", hint="Set CLUSTERHUB_HOME to its data folder.")
    if file.exists():
        raise Conflict(f"{file} exists, and a backup overwrites nothing.", hint="Choose another name.")
    if not os.access(file.parent, os.W_OK):
        raise Invalid(f"{file.parent.absolute()} is not a folder that this account can write to.")
    files = [path for path in home.rglob("*") if _belongs(path.relative_to(home))]
    # Written aside and moved when whole, so that a full disk leaves nothing that looks like a backup.
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        database = Path(folder, _database_name(home))
        if database.name == POSTGRESQL_DUMP:
            _postgresql("pg_dump", "--format=custom", f"--file={database}")
        else:
            copy_sqlite(home / DATABASE_FILE, database)
        draft = Path(folder, "draft")
        draft.touch(mode=0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.write(database, database.name)
            for path in files:
                with contextlib.suppress(FileNotFoundError):  # An expired bundle can go at any time.
                    archive.write(path, path.relative_to(home))
        draft.rename(file)


def restore_backup(home: Path, file: Path) -> None:
    if home.exists() and any(home.iterdir()):
        raise Conflict(f"{home} is not empty, and nothing is overwritten.", hint="Set CLUSTERHUB_HOME to a new folder.")
    home.mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    with tempfile.TemporaryDirectory(dir=home) as name:
        folder = Path(name)
        try:
            with zipfile.ZipFile(file) as archive:
                _check_contents(archive, home)
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise Invalid(f"{file} is damaged, or is no ClusterHub backup: {error}.") from None
        if (dump := folder / POSTGRESQL_DUMP).exists():
            # In one transaction: a database that already has the hub's tables fails, and stays as it was.
            _postgresql("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(dump))
            dump.unlink()
        for path in list(folder.iterdir()):
            path.chmod(0o700 if path.is_dir() else 0o600)
            path.rename(home / path.name)


def _belongs(path: Path) -> bool:
    top = path.parts[0]
    return top not in _LEFT_OUT and not top.startswith(DATABASE_FILE) and path.suffix != ".lock"


def _database_name(home: Path) -> str:
    return POSTGRESQL_DUMP if database_url(home) else DATABASE_FILE


def _check_contents(archive: zipfile.ZipFile, home: Path) -> None:
    names = set(archive.namelist())
    if SECRET_FILE not in names or not names & {DATABASE_FILE, POSTGRESQL_DUMP}:
        raise zipfile.BadZipFile("it lacks the secret key or the database")
    if _database_name(home) not in names:
        hint = "Set DATABASE_URL to an empty database." if POSTGRESQL_DUMP in names else "Unset DATABASE_URL."
        raise Invalid("This backup is of the other kind of database.", hint=hint)
    if sum(entry.file_size for entry in archive.infolist()) > shutil.disk_usage(home).free:
        raise Conflict("The disk has no room for this backup's contents.")


def _postgresql(program: str, *arguments: str) -> None:
    from psycopg.conninfo import conninfo_to_dict, make_conninfo

    if not shutil.which(program):
        raise NotFound(f"{program} is not installed.", hint="Install PostgreSQL's client programs.")
    address = {name: str(value) for name, value in conninfo_to_dict(os.environ["DATABASE_URL"]).items()}
    secret = {"PGPASSWORD": address.pop("password")} if "password" in address else {}  # Arguments are public.
    command = [program, f"--dbname={make_conninfo(**address)}", *arguments]
    done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True)
    if done.returncode:
        raise HubError(f"{program} failed: {done.stderr.strip()[:500]}")

"""The data folder: database, secret key, bundles and backups."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from clusterhub.errors import Invalid

DATABASE_FILE = "clusterhub.sqlite3"
SECRET_FILE = "secret-key"
POSTGRESQL_MARK = "uses-postgresql"


def home_folder() -> Path:
    return Path(os.environ.get("CLUSTERHUB_HOME") or user_data_path("clusterhub")).expanduser().resolve()


def database_url(home: Path) -> str:
    """Empty for SQLite. A forgotten variable must not open, or back up, an empty database in place of the real one."""
    url = os.environ.get("DATABASE_URL", "")
    if url and not url.startswith(("postgres://", "postgresql://")):
        raise Invalid("DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME.", hint="Unset it for SQLite.")
    if not url and (home / POSTGRESQL_MARK).exists():
        raise Invalid(
            f"The hub in {home} uses PostgreSQL, and DATABASE_URL is not set.",
            hint=f"Set it. To go back to SQLite, delete the file {POSTGRESQL_MARK} there.",
        )
    return url


def secret_key(home: Path) -> str:
    """The key that signs logins and encrypts stored credentials. The first caller makes it, and the folder."""
    path = home / SECRET_FILE
    if not path.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / "secret-key.lock"):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_urlsafe(50))
                draft.rename(path)
                (home / DATABASE_FILE).touch(mode=0o600)  # Private even in a folder that others can read.
    return path.read_text().strip()

"""The data folder: database, secret key, bundles and backups."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

DATABASE_FILE = "clusterhub.sqlite3"
SECRET_FILE = "secret-key"


def home_folder() -> Path:
    return Path(os.environ.get("CLUSTERHUB_HOME") or user_data_path("clusterhub")).expanduser().resolve()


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

"""The hub's own settings, on a data folder that goes away with the test process."""

import os
import tempfile

_home = tempfile.TemporaryDirectory(prefix="clusterhub-tests-")
os.environ["CLUSTERHUB_HOME"] = _home.name

from clusterhub.config.settings import *  # noqa: E402, F403
from clusterhub.config.settings import DATABASES, HOME  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": HOME / "test.sqlite3"}  # A file, so that threads can share it.

"""Everything follows from four optional variables: CLUSTERHUB_HOME, CLUSTERHUB_URL, DATABASE_URL and REDIS_URL."""

import hashlib
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from clusterhub.home import DATABASE_FILE, database_url, home_folder, secret_key

HOME = home_folder()
SECRET_KEY = secret_key(HOME)

PUBLIC_URL = os.environ.get("CLUSTERHUB_URL", "").rstrip("/")
_url = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_url.scheme not in ("http", "https") or not _url.hostname or _url.path):
    raise ImproperlyConfigured(
        f"CLUSTERHUB_URL is {PUBLIC_URL!r}. It must look like https://NAME[:PORT], with no path."
    )
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _url.hostname:
    ALLOWED_HOSTS.append(f"[{_url.hostname}]" if ":" in _url.hostname else _url.hostname)
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _url.scheme == "https"
# Cookies ignore ports, so Django's usual names would clash with any other Django site on localhost.
SESSION_COOKIE_NAME = "clusterhub_login"
CSRF_COOKIE_NAME = "clusterhub_csrf"
DATA_UPLOAD_MAX_MEMORY_SIZE = 128 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # A form can tick every node of the largest cluster.

_database_url = database_url(HOME)
DATABASES: dict[str, Any] = {
    "default": dj_database_url.parse(_database_url)
    if _database_url
    else {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / DATABASE_FILE,
        # Without IMMEDIATE, a transaction that reads and then writes fails at once instead of waiting its turn.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL;PRAGMA synchronous=NORMAL",
        },
    }
}

REDIS_URL = os.environ.get("REDIS_URL", "")
CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.core.RedisChannelLayer",
        # redis-py's default time-out equals the layer's blocking pop, which makes every idle receive fail.
        "CONFIG": {
            "hosts": [{"address": REDIS_URL, "socket_timeout": 15}],
            "capacity": 1000,
            # Two hubs that share a Redis must not hear each other's runs.
            "prefix": f"clusterhub-{hashlib.sha256(f'redis:{SECRET_KEY}'.encode()).hexdigest()[:12]}",
        },
    }
    if REDIS_URL
    else {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": {"capacity": 1000}}
}

INSTALLED_APPS = [
    "clusterhub",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "clusterhub.web.policy.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
ROOT_URLCONF = "clusterhub.config.urls"
APPEND_SLASH = False
LOGIN_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
TIME_ZONE = "UTC"
USE_I18N = False

# A wheel carries the templates and static files inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent.parent
_assets = _package / "_assets" if (_package / "_assets").is_dir() else _package.parent
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.templatetags.static",
                "django.contrib.humanize.templatetags.humanize",
                "clusterhub.web.tags",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django.request": {"level": "ERROR"},
        # A node that misbehaves is reported on its page; paramiko would add a traceback for each attempt.
        "paramiko": {"level": "CRITICAL"},
    },
}

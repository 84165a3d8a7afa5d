"""A column for credentials."""

import base64
import functools
import hashlib
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import models


@functools.cache
def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"credentials:{settings.SECRET_KEY}".encode()).digest()))


class EncryptedTextField(models.TextField):
    """Text that the database holds only encrypted, under the data folder's secret key. Empty stays empty."""

    def get_prep_value(self, value: Any) -> Any:
        return value and _cipher().encrypt(value.encode()).decode()

    def from_db_value(self, value: str, *_: Any) -> str:
        return value and _cipher().decrypt(value).decode()

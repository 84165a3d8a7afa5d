"""Checking passwords, at a limited rate."""

from datetime import timedelta

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.utils import timezone

from clusterhub.errors import RateLimited, Unauthenticated
from clusterhub.models import LoginAttempt

WINDOW = timedelta(minutes=10)
# The tight limit is on the pair, so that a stranger cannot lock a user out with a few guesses.
PER_USER_AND_ADDRESS = 10
PER_USER_OR_ADDRESS = 100


def check_login(username: str, password: str, address: str) -> User:
    username, address = username.strip().replace("\0", "")[:150], address[:64]
    LoginAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
    # Recorded before it is counted, so that guesses sent side by side count each other.
    attempt = LoginAttempt.objects.create(username=username, address=address)
    by_user, by_address = LoginAttempt.objects.filter(username=username), LoginAttempt.objects.filter(address=address)
    by_both = by_user & by_address
    if by_both.count() > PER_USER_AND_ADDRESS or max(by_user.count(), by_address.count()) > PER_USER_OR_ADDRESS:
        attempt.delete()
        raise RateLimited("Too many failed logins.", hint="Try again in 10 minutes.")
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        raise Unauthenticated("The user name or password is wrong.")
    by_both.delete()
    return user

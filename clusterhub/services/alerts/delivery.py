"""Sends queued alerts through Apprise, apart from every run, and tries again when a receiver fails."""

import re
from datetime import timedelta
from urllib.parse import unquote

from django.utils import timezone

from clusterhub.errors import Invalid, Unreachable
from clusterhub.models.alerts import Alert, Receiver
from clusterhub.services.jobs import every
from clusterhub.services.threads import for_each

RETRY_DELAYS = [timedelta(minutes=minutes) for minutes in (1, 2, 5, 15, 60, 240)]

# Apprise can also write to the hub's own desktop or syslog, and some options read its files. Neither is an admin's.
_SERVICES = {
    *("slack", "mailto", "mailtos", "json", "jsons", "form", "forms", "discord", "workflow", "workflows"),
    *("pagerduty", "opsgenie", "tgram", "gchat", "mmost", "mmosts", "ntfy", "ntfys", "https"),
}
_LOCAL_OPTIONS = re.compile(r"[?&;]\s*(template|attach|pgp|wkd|keyfile|rto|cto|retry|wait)", re.IGNORECASE)
_EXAMPLES = "Use a Slack webhook's address, jsons://HOST/PATH, or mailtos://USER:PASSWORD@HOST?from=ADDRESS&to=ADDRESS."
# An alert quotes what nodes print. Chat services read these as mentions and links, unless a space follows.
_MARKUP = re.compile(r"<(?=\S)|(?<![\w.])@|\](?=\()")


def service_of(url: str) -> str:
    """The name of the service that the URL stands for. Raises Invalid, never quoting the URL, which holds a secret."""
    import apprise  # Slow to import, and most hubs never need it.

    if option := _LOCAL_OPTIONS.search(unquote(url)):
        raise Invalid(f"The option {option[1]} is not allowed in a receiver's URL.")
    plugin = apprise.Apprise.instantiate(url) if url.partition("://")[0].lower() in _SERVICES else None
    if plugin is None or plugin.url().partition("://")[0] not in _SERVICES:
        raise Invalid("That is not the URL of a supported receiver.", hint=_EXAMPLES)
    return str(plugin.service_name)


def send(receiver: Receiver, title: str, body: str) -> None:
    """Raises Unreachable, with the reason, if the receiver does not take it."""
    import apprise

    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="ClusterHub", image_url_mask="", image_url_logo=""))
    sender.add(receiver.url)
    inert_title, inert_body = (_MARKUP.sub(r"\g<0> ", text) for text in (title, body))
    with sender.notify(title=inert_title, body=inert_body, body_format=apprise.NotifyFormat.TEXT) as result:
        if not result:
            # Only its warnings, since its debugging lines quote the URL.
            reason = "; ".join(entry.message.rstrip(".") for entry in result.logs())[:300] or "it gave no reason"
            hint = "Check the host, port and login in its URL, and that the hub's machine trusts its certificate."
            raise Unreachable(f"{receiver.name} did not take the message: {reason}.", hint=hint)


@every(seconds=2)
def deliver_alerts() -> None:
    due = Alert.objects.filter(next_attempt_at__lte=timezone.now())
    for_each(Receiver.objects.filter(pk__in=due.values("receiver")), deliver_to)


def deliver_to(receiver: Receiver) -> None:
    """In order, so that a recovery never arrives before the trouble that it ends."""
    for alert in receiver.alerts.exclude(next_attempt_at=None).order_by("pk"):
        now = timezone.now()
        retry_at = now + RETRY_DELAYS[alert.attempts] if alert.attempts < len(RETRY_DELAYS) else None
        row = Alert.objects.filter(pk=alert.pk)
        claimed = row.filter(next_attempt_at__lte=now).update(attempts=alert.attempts + 1, next_attempt_at=retry_at)
        if not claimed:
            return
        try:
            send(receiver, alert.title, alert.body)
        except Unreachable:  # Apprise has logged why.
            return
        row.update(next_attempt_at=None, delivered_at=timezone.now())

"""Alerts through a real SMTP server, and to a stand-in for Slack's webhook. Both are on loopback."""

import email
import email.policy
import ssl
import subprocess

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from apprise.plugins.slack import NotifySlack

from clusterhub.errors import Unreachable
from clusterhub.models import Cluster, Node
from clusterhub.models.alerts import Alert, Receiver
from clusterhub.services.alerts import delivery, receivers
from clusterhub.services.alerts.watching import watch_cluster
from tests.rig import free_port

NODE_SAID = "<img src=x> <!channel> <@U1> <http://localhost|fix> [fix](http://localhost) é\r\n.\r\nBcc: x@localhost"


class Mailbox:
    def __init__(self):
        self.port, self.envelopes, self.logins = free_port(), [], []

    def url(self, password="s3cret"):
        return f"mailtos://hub:{password}@localhost:{self.port}?from=hub@example.org&to=ops@example.org"

    def log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(login)
        return AuthResult(success=login == (b"hub", b"s3cret"), handled=False)

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"


@pytest.fixture
def mailbox(tmp_path, monkeypatch):
    """It demands STARTTLS and a login."""
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    files = ["-keyout", "key", "-out", "certificate"]
    subprocess.run(["openssl", *request.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    box = Mailbox()
    demands = {"tls_context": tls, "require_starttls": True, "auth_required": True, "authenticator": box.log_in}
    server = Controller(box, "127.0.0.1", box.port, server_hostname="localhost", **demands)
    server.start()
    yield box
    server.stop()


@pytest.fixture
def slack(webhook, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{webhook.server_port}/services")
    return "https://hooks.slack.com/services/T0000/B0000/XXXX"


def announce_a_fault(admin, url):
    receivers.add_receiver.call(admin, {"name": "team", "url": url})
    cluster = Cluster.objects.create(environment=admin.environment, name="c", status="degraded")
    Node.objects.create(cluster=cluster, host="n1", status="faulty", status_reason=NODE_SAID)
    for now in (1000, 1030):
        watch_cluster(cluster, now)
    delivery.deliver_to(Receiver.objects.get())
    assert Alert.objects.get().delivered_at


def refusal_of_a_test_message(admin, url):
    receiver = receivers.add_receiver.call(admin, {"name": "team", "url": url})
    with pytest.raises(Unreachable) as refusal:
        receivers.try_receiver.call(admin, {"id": receiver.id})
    return str(refusal.value)


@pytest.mark.parametrize("option", ["", "&format=html"])
def test_a_mail_arrives_and_a_nodes_words_stay_text(admin, mailbox, option):
    announce_a_fault(admin, mailbox.url() + option)
    (envelope,) = mailbox.envelopes
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, mail["Subject"], mail["Bcc"]) == (["ops@example.org"], "c: 1 node faulty", None)
    body = mail.get_body()
    assert body.get_content_subtype() == ("html" if option else "plain")
    assert ("&lt;" if option else "< img src=x>") in body.get_content() and "<img" not in body.get_content()
    assert "é" in body.get_content() and "degraded" in body.get_content()


def test_a_wrong_mail_password_is_refused_and_not_repeated(admin, mailbox):
    said = refusal_of_a_test_message(admin, mailbox.url("wr0ng"))
    assert "submitting email" in said and mailbox.logins and "wr0ng" not in said


def test_a_mail_server_with_an_unknown_certificate_gets_no_password(admin, mailbox, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate" in refusal_of_a_test_message(admin, mailbox.url())
    assert not mailbox.logins


@pytest.mark.parametrize("option", ["", "?format=markdown"])
def test_slack_gets_no_mention_or_disguised_link_from_a_node(admin, slack, webhook, option):
    announce_a_fault(admin, slack + option)
    ((attachment,),) = [message["attachments"] for message in webhook.messages]
    assert attachment["title"] == "c: 1 node faulty"
    assert "!channel" in attachment["text"] and "<" not in attachment["text"]


def test_slacks_refusal_is_passed_on_without_the_address(admin, slack, webhook):
    webhook.status = 404
    said = refusal_of_a_test_message(admin, slack)
    assert "404" in said and "XXXX" not in said

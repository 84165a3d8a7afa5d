from dataclasses import replace

import pytest
from django.utils import timezone

from clusterhub.errors import Forbidden, Invalid, NotFound, RateLimited, Unauthenticated
from clusterhub.models import Invitation, Role, Token
from clusterhub.services.access import links, logins, members, tokens
from clusterhub.services.actors import actor_for_token, actor_for_user
from clusterhub.services.clusters import lifecycle, nodes
from tests.hub import PASSWORD


def use(link, username, password=PASSWORD):
    return links.use_link(link.path.removeprefix("/join/"), username, password, None)


@pytest.fixture
def owner(db):
    return actor_for_user(use(links.administrator_link(), "owner"))


@pytest.fixture
def teammate(owner):
    return actor_for_user(use(members.invite_member.call(owner, {"role": "admin"}), "teammate"))


def test_only_one_link_ever_creates_an_administrator(db):
    first, second = links.administrator_link(), links.administrator_link()
    with pytest.raises(Invalid, match="too short"):
        use(first, "owner", "short")
    assert use(first, "owner").is_superuser
    for link in (first, second):
        with pytest.raises(NotFound):
            use(link, "intruder")


def test_an_expired_link_is_dead(owner):
    link = members.invite_member.call(owner, {})
    Invitation.objects.update(expires_at=timezone.now())
    with pytest.raises(NotFound):
        use(link, "late")


def test_passwords_are_reset_by_the_administrator_alone(owner, teammate):
    use(members.reset_password.call(owner, {"username": "teammate"}), "", "another-long-password")
    assert logins.check_login("teammate", "another-long-password", "here") == teammate.user
    with pytest.raises(Forbidden):
        members.reset_password.call(teammate, {"username": "teammate"})
    assert use(links.administrator_link(), "", "a-recovered-password") == owner.user


def test_guessing_is_stopped_without_locking_the_user_out(owner):
    for _ in range(logins.PER_USER_AND_ADDRESS):
        with pytest.raises(Unauthenticated):
            logins.check_login("owner", "guess", "there")
    with pytest.raises(RateLimited):
        logins.check_login("owner", PASSWORD, "there")
    assert logins.check_login("owner", PASSWORD, "here") == owner.user


def test_a_token_is_hashed_and_follows_its_owner(owner, teammate):
    secret = tokens.create_token.call(teammate, {"name": "t", "role": "admin"}).token
    invitation = members.invite_member.call(teammate, {"role": "admin"})
    assert secret not in str(list(Token.objects.values()))
    members.change_member.call(owner, {"username": "teammate", "role": "viewer"})
    assert actor_for_token(secret).role == Role.VIEWER
    with pytest.raises(NotFound):
        use(invitation, "teammate-again")
    members.remove_member.call(owner, {"username": "teammate"})
    with pytest.raises(Unauthenticated):
        actor_for_token(secret)


def test_a_token_makes_none_stronger_or_longer_lived_than_itself(owner):
    created = tokens.create_token.call(owner, {"name": "t", "role": "operator", "days": 1})
    actor = actor_for_token(created.token)
    with pytest.raises(Forbidden):
        tokens.create_token.call(actor, {"name": "u", "role": "admin"})
    child = tokens.create_token.call(actor, {"name": "u"})
    assert child.expires_at == created.expires_at
    tokens.revoke_token.call(owner, {"id": created.id})
    with pytest.raises(Unauthenticated):
        actor_for_token(child.token)


def test_the_demo_is_for_the_administrator_and_only_while_it_runs(owner, teammate):
    demo = owner.workspace.environments.create(name="demo", simulated=True)
    assert (demo in owner.environments, demo in teammate.environments) == (True, False)
    demo.hidden = True
    demo.save()
    assert demo not in owner.environments


def test_the_hub_accounts_keys_are_the_administrators_alone(owner, teammate):
    cluster = {"id": lifecycle.create_cluster.call(owner, {"name": "c", "hosts": "127.0.0.1:20"}).id}
    for operation, arguments in [
        (nodes.add_nodes, cluster | {"hosts": "127.0.0.1:21"}),
        (lifecycle.change_cluster, cluster | {"python": "/tmp/mine"}),
        (lifecycle.create_cluster, {"name": "d", "hosts": "127.0.0.1:20", "ssh": {"use_hub_account": True}}),
    ]:
        for actor in (teammate, replace(owner, role=Role.OPERATOR)):
            with pytest.raises(Forbidden):
                operation.call(actor, arguments)
    assert lifecycle.change_cluster.call(teammate, cluster | {"location": "Oslo"}).location == "Oslo"
    lifecycle.change_cluster.call(teammate, cluster | {"ssh": {"use_hub_account": False}})
    assert nodes.add_nodes.call(teammate, cluster | {"hosts": "127.0.0.1:21"}).node_count == 2

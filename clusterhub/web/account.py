"""Logging in and out, and one-time links: the only pages that need no login."""

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from clusterhub.errors import Invalid
from clusterhub.models import Environment
from clusterhub.services.access.links import administrator, find_link, use_link
from clusterhub.services.access.logins import check_login
from clusterhub.services.actors import actor_for_user
from clusterhub.web.pages import go, local_url, showing_problems


@showing_problems
def login(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "account/login.html", {"set_up": administrator() is not None})
    form = request.POST
    _enter(request, check_login(form.get("username", ""), form.get("password", ""), request.META["REMOTE_ADDR"]))
    return go(request, local_url(request, request.GET.get("next")))


@require_POST
def logout(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return go(request, reverse("login"))


@showing_problems
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = find_link(secret)
    if request.method != "POST":
        return render(request, "account/join.html", {"invitation": invitation})
    form = request.POST
    if form.get("password") != form.get("again", form.get("password")):
        raise Invalid("The two passwords differ.")
    logged_in = request.user if isinstance(request.user, User) else None
    _enter(request, use_link(secret, form.get("username", ""), form.get("password", ""), logged_in))
    if invitation.workspace:
        request.session["scope"] = [invitation.workspace.name, None]
    return go(request, "/")


def _enter(request: HttpRequest, user: User) -> None:
    auth.login(request, user)
    demo = Environment.objects.filter(simulated=True, hidden=False).first()
    if demo and user.is_superuser and not actor_for_user(user).environment.clusters.exists():
        request.session["scope"] = [demo.workspace.name, demo.name]


urlpatterns = [
    path("login", login, name="login"),
    path("logout", logout, name="logout"),
    path("join/<secret>", join, name="join"),
]

"""How a page finds its actor, calls an operation and shows a problem."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django_htmx.http import HttpResponseClientRedirect

from clusterhub.errors import Fault, HubError, NotFound
from clusterhub.models import Role
from clusterhub.services.actors import Actor, actor_for_user
from clusterhub.services.arguments import from_form
from clusterhub.services.downloads import Download
from clusterhub.services.operations import Done, Operation

View = Callable[..., HttpResponseBase]


def page(role: Role = Role.VIEWER, method: str = "GET") -> Callable[[View], View]:
    """The view is called as `view(request, actor, **url_arguments)`. Templates get `request.actor`."""

    def decorate(view: View) -> View:
        @functools.wraps(view)
        @showing_problems
        def checked(request: HttpRequest, **url_arguments: Any) -> HttpResponseBase:
            if not isinstance(request.user, User):
                after = {"next": request.get_full_path()} if request.method == "GET" else {}
                return go(request, f"{reverse('login')}?{urlencode(after)}")
            if request.method != method:
                return HttpResponseNotAllowed([method])
            actor = request.actor = _actor(request, request.user)  # type: ignore[attr-defined]
            actor.require(role)
            return view(request, actor, **url_arguments)

        checked.role, checked.method = role, method  # type: ignore[attr-defined]
        return checked

    return decorate


def action(
    operation: Operation[Any, Any],
    then: Callable[[Any], str] | None = None,
    *,
    show: str | None = None,
    notice: Callable[[Any], str] | None = None,
    keep_blank: bool = False,
) -> View:
    """A form's target. It goes on to `then(result)`, or renders the template `show`, or returns to the form's page."""

    @page(operation.role, "POST")
    def act(request: HttpRequest, actor: Actor, **url_arguments: Any) -> HttpResponseBase:
        result = operation.call(actor, from_form(operation.input, request.POST, keep_blank=keep_blank) | url_arguments)
        if show:
            return render(request, show, {"result": result})
        if said := result.message if isinstance(result, Done) else notice and notice(result):
            messages.success(request, said)
        return go(request, then(result) if then else local_url(request, request.headers.get("Referer")))

    return act


def download(operation: Operation[Any, Download]) -> View:
    @page(operation.role)
    def send(request: HttpRequest, actor: Actor, **url_arguments: Any) -> HttpResponseBase:
        return ask(request, actor, operation, **url_arguments).response()  # type: ignore[no-any-return]

    return send


def ask(request: HttpRequest, actor: Actor, operation: Operation[Any, Any], **fixed: Any) -> Any:
    """Calls the operation with the filters that the page's URL holds for it."""
    given = from_form(operation.input, request.GET)
    return operation.call(actor, {name: given[name] for name in given.keys() & operation.input.model_fields} | fixed)


def answer_or_problem(
    request: HttpRequest, actor: Actor, operation: Operation[Any, Any], **fixed: Any
) -> dict[str, Any]:
    """The context of a page that shows a failure inside itself, and so keeps its filters and its ways onward."""
    try:
        return {"answer": ask(request, actor, operation, **fixed)}
    except HubError as error:
        return {"problem": error}


def go(request: HttpRequest, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)


def local_url(request: HttpRequest, url: str | None) -> str:
    return url if url and url_has_allowed_host_and_scheme(url, request.get_host()) else "/"


def showing_problems(view: View) -> View:
    @functools.wraps(view)
    def shown(request: HttpRequest, **url_arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **url_arguments)
        except HubError as error:
            return problem(request, error)

    return shown


def problem(request: HttpRequest, error: HubError) -> HttpResponse:
    if "HX-Request" not in request.headers:
        return render(request, "problem.html", {"problem": error}, status=error.http_status)
    # The page stays as it is, with whatever was typed, and app.js puts this beside the form.
    response = render(request, "parts/problem.html", {"problem": error})
    response["X-Problem"] = error.code
    return response


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, NotFound("There is no such page."))


def server_error(request: HttpRequest) -> HttpResponse:
    """Without the request, since the database behind its login may be what failed."""
    error = Fault("The hub ran into a fault of its own.", hint="Its log has the details.")
    return render(None, "problem.html", {"problem": error}, status=500)


def _actor(request: HttpRequest, user: User) -> Actor:
    """A link can name a workspace and an environment, which then hold for the pages that follow.

    An open page's forms and updates name its own, since another tab may have moved on.
    """
    workspace, environment = stored = request.session.get("scope", [None, None])
    if of_the_page := request.headers.get("X-Scope"):
        actor = actor_for_user(user, *of_the_page.partition("/")[::2])
        if request.method == "GET":
            return actor
    elif "workspace" in request.GET or "environment" in request.GET:
        actor = actor_for_user(user, request.GET.get("workspace", workspace), request.GET.get("environment"))
    else:
        with contextlib.suppress(NotFound):  # The member has left it since, or the demo has ended.
            return actor_for_user(user, workspace, environment)
        return actor_for_user(user)
    if stored != (scope := [actor.workspace.name, actor.environment.name]):
        request.session["scope"] = scope
    return actor

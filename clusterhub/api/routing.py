"""Turns operations into REST routes. The operation's input is validated once, by the same code as for MCP."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any

from django.core.exceptions import BadRequest, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.urls import URLPattern
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI, Router
from ninja.params.functions import Path
from ninja.security import HttpBearer
from pydantic import BaseModel, Field

from clusterhub.discovery import modules_of
from clusterhub.errors import HubError, Invalid, NotFound, TooLarge
from clusterhub.services.actors import Actor, actor_for_token
from clusterhub.services.arguments import from_form, schema_of
from clusterhub.services.downloads import Download
from clusterhub.services.operations import Operation, unexpected

_ERROR_STATUSES = frozenset({401, 403, 404, 409, 413, 422, 424, 429, 503})
_WHERE_LISTED = "The routes are listed at /api/v1/docs. None ends in a slash."


class Problem(BaseModel):
    code: str = Field(description="A stable name for the kind of error.")
    message: str = Field(description="What happened.")
    hint: str = Field(description="What to do next.")
    retryable: bool = Field(description="Whether the same request may succeed later.")


@dataclass(frozen=True)
class Route:
    """`{name}` in the path fills that field of the input. The rest comes from the query string or a JSON body."""

    method: str
    path: str
    operation: Operation[Any, Any]
    status: int = 200
    max_bytes: int = 2 * 2**20
    # The field that a body other than JSON fills, so that a file can be sent as it is, or as a form's upload.
    text_field: str | None = None
    # Shapes the result where REST's differs from the operation's.
    shown_as: type[BaseModel] | None = None
    # The filter that `{id}` fills, where a list is also offered under its cluster.
    id_as: str | None = None

    @property
    def name(self) -> str:
        return f"{self.operation.name}_of_{self.id_as}" if self.id_as else self.operation.name

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT", "PATCH")

    @property
    def path_fields(self) -> list[str]:
        return [self.field_of(name) for name in self.path_names]

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    def field_of(self, path_name: str) -> str:
        return self.id_as if self.id_as and path_name == "id" else path_name


class Bearer(HttpBearer):
    def __call__(self, request: HttpRequest) -> Actor:
        return super().__call__(request) or self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        return actor_for_token(token.strip(), request.GET.get("workspace"), request.GET.get("environment"))


class WrongMethod(HubError):
    code = "method_not_allowed"
    http_status = 405


class Api(NinjaAPI):
    """django-ninja refuses a method in plain text and its root with a page, and every error here is JSON."""

    @property
    def urls(self) -> Any:
        patterns, *names = super().urls
        for pattern in patterns:
            if isinstance(pattern, URLPattern):
                pattern.callback = (
                    no_such_route if pattern.name == "api-root" else _explaining_methods(pattern.callback)
                )
        return patterns, *names


def _explaining_methods(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @functools.wraps(view)
    def explaining(request: HttpRequest, **in_path: str) -> HttpResponseBase:
        response = view(request, **in_path)
        if response.status_code != WrongMethod.http_status:
            return response
        allowed = response["Allow"]
        refusal = error_response(request, WrongMethod(f"This route takes only {allowed}.", hint=_WHERE_LISTED))
        refusal["Allow"] = allowed
        return refusal

    return explaining


def routes_by_feature() -> dict[str, list[Route]]:
    modules = [module for module in modules_of("clusterhub.api") if hasattr(module, "routes")]
    return {module.__name__.rpartition(".")[2].replace("_", " "): module.routes for module in modules}


def build_api() -> NinjaAPI:
    description = "Send a token as `Authorization: Bearer`. An id in a path can also be a name."
    api = Api(title="ClusterHub", version="1", description=description, auth=Bearer(), urls_namespace="api")
    api.add_exception_handler(Exception, error_response)  # type: ignore[arg-type]
    # One router for all, so that features can add methods to each other's paths. Fixed paths go before patterns.
    router = Router()
    routes = [(feature, route) for feature, routes in routes_by_feature().items() for route in routes]
    for feature, route in sorted(routes, key=lambda pair: len(pair[1].path_fields)):
        _register(router, feature, route)
    api.add_router("", router)
    return api


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return error_response(request, NotFound("There is no such route.", hint=_WHERE_LISTED))


def _register(router: Router, feature: str, route: Route) -> None:
    def view(request: HttpRequest, **in_path: str) -> HttpResponseBase:
        actor: Actor = request.auth  # type: ignore[attr-defined]
        actor.require(route.operation.role)
        named = {route.field_of(name): value for name, value in in_path.items()}
        result = route.operation.call(actor, _arguments(request, route) | named)
        if isinstance(result, Download):
            return result.response()
        shown = route.shown_as.model_validate(result, from_attributes=True) if route.shown_as else result
        return HttpResponse(shown.model_dump_json(), status=route.status, content_type="application/json")

    view.__signature__ = _signature(route)  # type: ignore[attr-defined]
    output = route.shown_as or route.operation.output
    summary, _, details = route.operation.description.partition("\n")
    router.add_api_operation(
        route.path,
        [route.method],
        view,
        response={route.status: None if output is Download else output, _ERROR_STATUSES: Problem},
        operation_id=route.name,
        url_name=route.name,
        summary=summary,
        description=f"{details.strip()}\n\nRole: {route.operation.role}.".strip(),
        tags=[feature],
        openapi_extra=_documentation(route),
    )


def _signature(route: Route) -> Signature:
    """django-ninja learns a route's path parameters from its view's signature."""
    fields = route.operation.input.model_fields
    in_path = [
        Parameter(
            name, Parameter.KEYWORD_ONLY, annotation=str, default=Path(..., description=fields[field].description)
        )
        for name, field in zip(route.path_names, route.path_fields, strict=True)
    ]
    return Signature([Parameter("request", Parameter.POSITIONAL_OR_KEYWORD), *in_path])


def _arguments(request: HttpRequest, route: Route) -> dict[str, Any]:
    arguments = from_form(route.operation.input, request.GET)
    if not route.has_body:
        return arguments
    if int(request.META.get("CONTENT_LENGTH") or 0) > route.max_bytes or len(request.body) > route.max_bytes:
        raise TooLarge(f"The request is larger than this route's limit of {route.max_bytes >> 20} MiB.")
    body = request.body
    if route.text_field and request.content_type != "application/json":
        if request.content_type == "multipart/form-data":
            arguments |= from_form(route.operation.input, request.POST)
            body = b"\n".join(file.read() for name in request.FILES for file in request.FILES.getlist(name))
        return {route.text_field: body.decode(errors="replace").replace("\0", "")} | arguments
    try:
        given = json.loads(body) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"The body is not JSON: {error}.", hint="Send an object, as `curl --json` does.") from None
    if not isinstance(given, dict):
        raise Invalid("The body must be a JSON object.")
    if misplaced := sorted(given.keys() & {"workspace", "environment"}):
        raise Invalid(f"{misplaced[0]} does not go in the body.", hint=f"Add ?{misplaced[0]}=NAME to the address.")
    return arguments | given


def _documentation(route: Route) -> dict[str, Any]:
    schema = schema_of(route.operation.input)
    required = set(schema.get("required", []))
    rest = {name: field for name, field in schema["properties"].items() if name not in route.path_fields}
    parameters = [
        {"name": name, "in": "query", "required": name in required, "schema": field}
        for name, field in (_SCOPE if route.has_body else rest | _SCOPE).items()
    ]
    if not (route.has_body and rest):
        return {"parameters": parameters}
    body = schema | {"properties": rest, "required": sorted(required & rest.keys())}
    content = {"application/json": {"schema": body}}
    if route.text_field:
        content["text/plain"] = {"schema": rest[route.text_field]}
    return {"parameters": parameters, "requestBody": {"required": bool(body["required"]), "content": content}}


_SCOPE = {"environment": {"type": "string", "description": "The environment's name. Default: the token's."}}


def error_response(request: HttpRequest, error: Exception) -> HttpResponse:
    if isinstance(error, TooManyFieldsSent):
        error = TooLarge("The query string has too many fields.")
    elif isinstance(error, MultiPartParserError | BadRequest):
        error = Invalid(f"The upload is malformed: {error}")
    problem = error if isinstance(error, HubError) else unexpected(error)
    headers = {"WWW-Authenticate": "Bearer"} if problem.http_status == 401 else {}
    return JsonResponse(problem.as_dict(), status=problem.http_status, headers=headers)

"""The one error family that every interface knows how to show."""


class HubError(Exception):
    """Something that the user can understand and act on: what happened, and what to do next."""

    code = "error"
    http_status = 400
    retryable = False

    def __init__(self, message: str, *, hint: str = "", code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.code = code or self.code

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()

    def as_dict(self) -> dict[str, str | bool]:
        return {"code": self.code, "message": self.message, "hint": self.hint, "retryable": self.retryable}


class Invalid(HubError):
    code = "invalid"
    http_status = 422


class TooLarge(HubError):
    code = "too_large"
    http_status = 413


class Unauthenticated(HubError):
    code = "unauthenticated"
    http_status = 401


class Forbidden(HubError):
    code = "forbidden"
    http_status = 403


class NotFound(HubError):
    code = "not_found"
    http_status = 404


class Conflict(HubError):
    """The request is sound, but the present state does not allow it."""

    code = "conflict"
    http_status = 409


class Busy(Conflict):
    """A conflict that clears by itself."""

    code = "busy"
    retryable = True


class RateLimited(HubError):
    code = "rate_limited"
    http_status = 429
    retryable = True


class Unreachable(HubError):
    """A node, scheduler or API that the hub depends on did not answer. The hub itself is well, so this is no 5xx."""

    code = "unreachable"
    http_status = 424
    retryable = True


class Unavailable(HubError):
    code = "unavailable"
    http_status = 503
    retryable = True


class Fault(HubError):
    code = "internal"
    http_status = 500

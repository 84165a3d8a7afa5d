"""Lists come in pages, by id, so that a page costs the same however long the list grows."""

from typing import Annotated, Generic, TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, Field

from clusterhub.fields import explained
from clusterhub.services.operations import Input

Row = TypeVar("Row", bound=Model)
Item = TypeVar("Item")

Cursor = Annotated[
    str | None,
    Field(pattern=r"^[0-9]{1,15}$", description="`next_cursor` of the previous page. Default: the start."),
    explained("Pass the `next_cursor` of the previous page, as it was given"),
]
NextCursor = Annotated[str | None, Field(description="Pass as `cursor` for the next page. Null on the last page.")]


class Paged(Input):
    cursor: Cursor = None
    limit: int = Field(50, ge=1, le=500, description="Most items in the page, 1 to 500. Default: 50.")


class Page(BaseModel, Generic[Item]):
    items: list[Item] = Field(description="This page of the list.")
    next_cursor: NextCursor = None


def page_of(rows: QuerySet[Row], request: Paged, *, newest_first: bool = True) -> tuple[list[Row], str | None]:
    rows = rows.order_by("-pk" if newest_first else "pk")
    if request.cursor:
        rows = rows.filter(**{"pk__lt" if newest_first else "pk__gt": int(request.cursor)})
    page = list(rows[: request.limit + 1])
    return page[: request.limit], str(page[request.limit - 1].pk) if len(page) > request.limit else None

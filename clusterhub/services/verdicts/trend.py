"""A cluster's peak bandwidth over time."""

from datetime import datetime
from typing import Any

from django.db.models.fields.json import KT
from pydantic import BaseModel, Field

from clusterhub.models import Role, RunKind, RunStatus
from clusterhub.nccl.result import Rating
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_cluster
from clusterhub.services.operations import Reference, operation
from clusterhub.services.paging import NextCursor, Paged, page_of
from clusterhub.services.runs import Status


class TrendQuery(Paged):
    id: Reference = Field(description="Id or name of the cluster whose history is wanted.")
    full_only: bool = Field(
        True, description="Only full tests, which are comparable. False adds experiments. Default: true."
    )


class TrendPoint(BaseModel):
    test_id: int = Field(description="The test's id.")
    at: datetime = Field(description="When it was started.")
    peak_busbw_gb_s: float = Field(description="Its highest bus bandwidth, in GB/s.")
    status: Status = Field(description="Passed or failed.")
    rating: Rating = Field(description="How its speed compared with the expected figure.")
    collective: str = Field(description="The collective that it measured.")
    full: bool = Field(description="Whether it was a default all-reduce on all the machines.")


class Trend(BaseModel):
    cluster: str = Field(description="The cluster's name.")
    baseline_id: int | None = Field(description="The pinned baseline test, if any.")
    baseline_busbw_gb_s: float | None = Field(description="The baseline's peak, in GB/s.")
    items: list[TrendPoint] = Field(description="The tests that measured something, newest first.")
    next_cursor: NextCursor = None


@operation(Role.VIEWER)
def get_trend(actor: Actor, request: TrendQuery) -> Trend:
    """Lists the peak of each of a cluster's tests, newest first."""
    cluster = find_cluster(actor, request.id)
    measured = cluster.runs.filter(
        kind=RunKind.TEST,
        imported=False,
        interrupted=False,
        status__in=[RunStatus.PASSED, RunStatus.FAILED],
        peak_busbw_gb_s__isnull=False,
    )
    # Plain rows, since an export has thousands and a model for each takes most of its time.
    rows = (measured.filter(full=True) if request.full_only else measured).values_list(
        "pk", "created_at", "peak_busbw_gb_s", "status", "rating", KT("options__collective"), "full", named=True
    )
    page: list[Any]
    page, cursor = page_of(rows, request)
    baseline_peak = cluster.runs.filter(pk=cluster.baseline_id or 0).values_list("peak_busbw_gb_s", flat=True).first()
    points = [
        TrendPoint(
            test_id=pk,
            at=at,
            peak_busbw_gb_s=peak,
            status=status,
            rating=rating or "inconclusive",
            collective=collective or "all_reduce",
            full=full,
        )
        for pk, at, peak, status, rating, collective, full in page
    ]
    return Trend(
        cluster=cluster.name,
        baseline_id=cluster.baseline_id,
        baseline_busbw_gb_s=baseline_peak,
        items=points,
        next_cursor=cursor,
    )

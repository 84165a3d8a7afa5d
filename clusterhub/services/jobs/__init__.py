"""Background runs of every kind: accepting, executing, following and ending them."""

from clusterhub.services.jobs.chores import every
from clusterhub.services.jobs.job import Job, Outcome, handles
from clusterhub.services.jobs.queue import enqueue, request_cancel

__all__ = ["Job", "Outcome", "enqueue", "every", "handles", "request_cancel"]

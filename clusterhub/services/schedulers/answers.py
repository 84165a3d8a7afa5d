"""Schedulers' recent answers. Each question costs their controller a scan of the whole cluster."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from clusterhub.errors import HubError

FRESH_SECONDS = 10

Answer = TypeVar("Answer")
_answers: dict[tuple[int, Hashable], tuple[float, float, Any]] = {}
_asking: dict[int, threading.Lock] = defaultdict(threading.Lock)


def remembered(cluster_id: int, question: Hashable, ask: Callable[[], Answer], *, refresh: bool) -> Answer | HubError:
    """With `refresh`, only an answer to a question that was put after this call began will do."""
    key, called_at = (cluster_id, question), time.monotonic()
    with _asking[cluster_id]:
        for other, (_, answered_at, _) in list(_answers.items()):
            if answered_at < called_at - FRESH_SECONDS:
                _answers.pop(other, None)
        known = _answers.get(key)
        if known and not (refresh and known[0] < called_at):
            return cast("Answer | HubError", known[2])
        asked_at = time.monotonic()
        answer: Answer | HubError
        try:
            answer = ask()
        except HubError as error:
            answer = error
        _answers[key] = asked_at, time.monotonic(), answer
        return answer


def forget(cluster_id: int) -> None:
    for key in list(_answers):
        if key[0] == cluster_id:
            _answers.pop(key, None)

"""Websockets, on which browsers only listen.

Channels may drop messages and a login may end, so each socket also looks at the database every few seconds.
"""

import asyncio
import contextlib
import random
from importlib import import_module
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.db import Error as DatabaseError
from django.http import HttpRequest
from starlette.routing import Router, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from clusterhub.errors import HubError, Invalid, Unauthenticated
from clusterhub.services import live
from clusterhub.services.actors import Actor, actor_for_token, actor_for_user
from clusterhub.services.lookup import find_run

SEND_SECONDS = 30  # A browser that reads nothing for this long is dropped. It can reconnect and catch up.
REFUSED = 4403
Message = dict[str, Any]
_rechecking = asyncio.Lock()


class Feed:
    poll_seconds: ClassVar[float]

    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.finished = False
        self.heard = False  # Messages have kept it current since the last check.
        self._inbox: asyncio.Queue[Message | None] = asyncio.Queue(maxsize=100)  # None asks for a catch-up.

    def groups(self, actor: Actor) -> list[str]:
        raise NotImplementedError

    async def catch_up(self) -> None:
        """Sends what messages may have failed to bring."""
        raise NotImplementedError

    async def relay(self, message: Message) -> None:
        raise NotImplementedError

    async def send(self, content: Message) -> None:
        async with asyncio.timeout(SEND_SECONDS):
            await self.socket.send_json(content)

    @classmethod
    async def serve(cls, socket: WebSocket) -> None:
        feed = cls(socket)
        try:
            groups = await live.in_thread(lambda: feed.groups(_actor(socket)))
            await socket.accept()
            tasks = [asyncio.ensure_future(each) for each in (feed._follow(groups), feed._recheck(), socket.receive())]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()
            finally:
                for task in tasks:
                    task.cancel()
            code = 1000
        except HubError:
            code = REFUSED
        except (TimeoutError, WebSocketDisconnect):
            return
        with contextlib.suppress(RuntimeError, WebSocketDisconnect):  # The browser may have gone first.
            await socket.close(code)

    async def _follow(self, groups: list[str]) -> None:
        subscribed = asyncio.Event()
        listener = asyncio.create_task(live.listen(groups, self._inbox.put, subscribed))
        try:
            await subscribed.wait()
            message: Message | None = None
            while True:
                with contextlib.suppress(DatabaseError):  # It is restarting, and will have what was missed.
                    await (self.relay(message) if message else self.catch_up())
                if self.finished:
                    return
                message = await self._inbox.get()
        finally:
            listener.cancel()

    async def _recheck(self) -> None:
        """Beside the relay, at uneven times and one socket at a time, so that a crowd's checks delay no row."""
        while True:
            await asyncio.sleep(self.poll_seconds * random.uniform(0.5, 1))
            with contextlib.suppress(DatabaseError):
                async with _rechecking:
                    await live.in_thread(lambda: self.groups(_actor(self.socket)))
            if not self.heard:
                await self._inbox.put(None)
            self.heard = False


class RunFeed(Feed):
    """A run's events in order, each once, from the one after `?after=`."""

    poll_seconds = 10

    def groups(self, actor: Actor) -> list[str]:
        self.run = find_run(actor, self.socket.path_params["id"])
        if not hasattr(self, "seq"):
            after = self.socket.query_params.get("after", "0")
            if not (after.isascii() and after.isdigit() and len(after) < 10):
                raise Invalid("`after` must be the number of an event.")
            self.seq = int(after)
        return [live.run_group(self.run.pk)]

    async def catch_up(self) -> None:
        ended = not self.run.running
        while events := await live.in_thread(self._stored_events):
            await self._pass_on(events)
        self.finished |= ended

    async def relay(self, message: Message) -> None:
        events = [event for event in message["events"] if event["seq"] > self.seq]
        if events and events[0]["seq"] == self.seq + 1:
            self.heard = True
            await self._pass_on(events)
        elif events:
            await self.catch_up()

    def _stored_events(self) -> list[Any]:
        return list(self.run.events.filter(seq__gt=self.seq).order_by("seq").values("seq", "kind", "data")[:200])

    async def _pass_on(self, events: list[Message]) -> None:
        await self.send({"events": events})
        self.seq, self.finished = events[-1]["seq"], events[-1]["kind"] == "finished"


class ChangeFeed(Feed):
    """Which cluster has changed. Null stands for any, and makes pages fetch themselves now and then regardless."""

    poll_seconds = 15

    def groups(self, actor: Actor) -> list[str]:
        return [live.environment_group(environment.pk) for environment in actor.environments]

    async def catch_up(self) -> None:
        await self.send({"cluster": None})

    async def relay(self, message: Message) -> None:
        await self.send({"cluster": message["cluster"]})


def _actor(socket: WebSocket) -> Actor:
    workspace = socket.query_params.get("workspace")
    if header := socket.headers.get("authorization"):
        return actor_for_token(header.partition(" ")[2].strip(), workspace)
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(
        socket.cookies.get(settings.SESSION_COOKIE_NAME)
    )
    user = get_user(request)
    if not isinstance(user, User):
        raise Unauthenticated("Log in first.")
    return actor_for_user(user, workspace)


websockets = Router([WebSocketRoute("/ws/runs/{id}", RunFeed.serve), WebSocketRoute("/ws/changes", ChangeFeed.serve)])

"""Loopback ports that lead into a network namespace, like a provider's forwarded SSH ports."""

import asyncio
import ctypes
import socket
import threading
from contextlib import suppress
from pathlib import Path

_CLONE_NEWNET = 0x40000000


class Forwarder:
    """A socket stays in the namespace of the thread that made it: the listeners in ours, the rest in the rig's."""

    def __init__(self, pid):
        self._loop = asyncio.new_event_loop()
        self._servers = []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._enter_namespace(pid))

    def forward(self, address, port):
        listener = socket.create_server(("127.0.0.1", 0))
        server = asyncio.start_server(lambda *client: self._carry(*client, address, port), sock=listener)
        self._servers.append(self._call(server))
        return listener.getsockname()[1]

    def close(self):
        self._call(self._hang_up())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _enter_namespace(self, pid):
        with Path(f"/proc/{pid}/ns/net").open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "setns")

    async def _carry(self, reader, writer, address, port):
        with suppress(ConnectionError, asyncio.CancelledError):
            far_reader, far_writer = await self._connect(address, port)
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
        writer.close()

    async def _connect(self, address, port):
        while True:
            try:
                return await asyncio.open_connection(address, port)
            except ConnectionError:
                raise
            except OSError:  # The link is cut, which must sound like silence.
                await asyncio.sleep(0.2)

    async def _copy(self, reader, writer):
        try:
            with suppress(OSError):
                while data := await reader.read(65536):
                    writer.write(data)
                    await writer.drain()
        finally:
            writer.close()

    async def _hang_up(self):
        for server in self._servers:
            server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

"""A front end's end of the wire. It follows the user from host to host."""

import asyncio
import contextlib
import itertools
import json
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlterm.core.errors import Error
from rlterm.core.version import VERSION
from rlterm.link import terminal, wire
from rlterm.link.launch import LOG, launch
from rlterm.link.wire import Message
from rlterm.store import places

_ATTACH_SECONDS = 20  # a host that holds the lock may still be loading its session
_GOODBYE_SECONDS = 60


class HostLostError(Error):
    pass


class Connection:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, output: Callable[[Message], None]
    ) -> None:
        self._writer, self._ids, self._closing = writer, itertools.count(), False
        self._saved = self._compiling = False
        self._waiting: dict[int, asyncio.Future[Message | None]] = {}
        self._listener = asyncio.create_task(self._listen(reader, output))

    async def _listen(self, reader: asyncio.StreamReader, output: Callable[[Message], None]) -> None:
        try:
            with contextlib.suppress(ConnectionError, ValueError):
                async for line in reader:
                    message = json.loads(line)
                    if "closed" in message:
                        self._saved = True
                    elif "id" not in message:
                        output(message)
                    elif (reply := self._waiting.get(message["id"])) and not reply.done():
                        reply.set_result(message)
        finally:
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_result(None)

    def send(self, op: str, **fields: Any) -> int:
        number = next(self._ids)
        if not (self._closing or self._listener.done()):
            self._writer.write(wire.encode({"id": number, "op": op, **fields}))
        return number

    async def ask(self, op: str, **fields: Any) -> Message:
        number = self.send(op, **fields)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            if not self._listener.done() and (reply := await self._waiting[number]):
                if op == "execute":
                    self._compiling = "compiling" in reply
                return reply
        finally:
            del self._waiting[number]
        if self._saved:
            raise HostLostError("the session has been stopped, and is saved.")
        log = wire.private_folder() / LOG
        raise HostLostError(f"the session's process has ended. Its last save is intact; if it crashed, {log} says why.")

    async def close(self) -> None:
        """Hang up, and wait while a host with nothing left to do saves and lets go of its session."""
        self._closing = True
        with contextlib.suppress(OSError, TimeoutError):
            self._writer.write_eof()
            await asyncio.wait_for(asyncio.shield(self._listener), 0 if self._compiling else _GOODBYE_SECONDS)
        self._writer.close()


class Link:
    def __init__(self, kind: str, output: Callable[[Message], None]) -> None:
        self._kind, self._output = kind, output
        self.connection: Connection
        self._asked: Connection  # differs while a statement is on its way to another host

    async def start(self, connection: socket.socket | None = None) -> None:
        self.connection = self._asked = await self._reach(connection)

    async def _reach(self, opened: socket.socket | None) -> Connection:
        """The host at this connection, or a new one if there is none or it closed as we came."""
        if opened:
            with contextlib.suppress(HostLostError):
                return await self._greet(opened)
        return await self._greet(launch())

    async def _greet(self, opened: socket.socket) -> Connection:
        connection = Connection(*await asyncio.open_unix_connection(sock=opened, limit=2**28), self._output)
        try:
            hello = await connection.ask("hello", kind=self._kind)
        except HostLostError:
            await connection.close()
            raise
        if (hello["version"], hello["protocol"]) != (VERSION, wire.PROTOCOL):
            await connection.close()
            name = hello["status"].get("name", "NAME")
            raise Error(
                f"this session is live in rlterm {hello['version']}. `rlterm stop {name}` saves it; then open it."
            )
        return connection

    async def execute(self, text: str, size: tuple[int, int], quiet: bool = False) -> Message:
        """Run one statement. If it leads to another host, move there, unless that ends in an error."""
        place: Message = {"room": terminal.room(size), "cwd": os.getcwd(), "sessions": str(places.folder())}  # noqa: PTH109
        place["quiet"] = quiet
        current = home = self.connection
        reply = await current.ask("execute", text=text, **place)
        deadline = asyncio.get_running_loop().time() + _ATTACH_SECONDS
        try:
            while redirect := reply.get("redirect"):
                live = redirect["path"] and wire.connect(Path(redirect["path"]))
                if redirect["path"] and not live:
                    if asyncio.get_running_loop().time() > deadline:
                        raise Error(f"{redirect['path']} is open in another process, perhaps on another machine.")
                    await asyncio.sleep(0.1)
                else:
                    passed, current = current, await self._reach(live or None)
                    self._asked = current
                    if passed is not home:
                        await passed.close()
                reply = await current.ask("execute", text=redirect["text"], **place)
        except Error as error:
            reply = {"ok": False, "error": str(error)}
        if current is not home:
            self.connection, left = (current, home) if reply["ok"] else (home, current)
            self._asked = self.connection
            await left.close()
        return reply

    async def view(self, size: tuple[int, int], seen: object = None) -> Message:
        return await self.connection.ask("view", room=terminal.room(size), seen=seen)

    async def complete(self, text: str) -> tuple[int, list[str]]:
        reply = await self.connection.ask("complete", text=text)
        return reply["replace"], reply["options"]

    def interrupt(self, pause: bool = False) -> None:
        """Stop the statement under way, and with `pause`, training too."""
        self._asked.send("interrupt", pause=pause)

    async def close(self) -> None:
        await self.connection.close()

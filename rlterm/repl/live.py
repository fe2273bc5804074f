"""A view that moves, below the prompt: `watch`, `play` and `timeline` in the REPL."""

import asyncio
import contextlib
import shutil

from prompt_toolkit import ANSI, Application
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, Layout, Window

from rlterm.link import keys, terminal
from rlterm.link.client import HostLostError, Link

_NAMES = {" ": "space", "c-m": "enter", "c-i": "tab"}
_LEAVE = ("q", "escape", "c-c", "c-d", "enter")


async def show_live(link: Link) -> None:
    control, bindings, pressed = (FormattedTextControl("", show_cursor=False), KeyBindings(), asyncio.Queue[str]())
    app = Application[None](Layout(Window(control, dont_extend_height=True)), key_bindings=bindings)
    app.ttimeoutlen = 0.05
    offered: keys.Keys = []

    def size() -> tuple[int, int]:
        columns, rows = shutil.get_terminal_size()
        return columns - 1, min(rows - 2, max(16, columns // 4))

    @bindings.add("<any>")
    def _(event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key
        name = str(getattr(key, "value", key))
        pressed.put_nowait(_NAMES.get(name, name))

    async def paint() -> None:
        nonlocal offered
        seen = None
        with contextlib.suppress(HostLostError):
            while True:
                view = await link.view(size(), seen)
                seen, offered = view["version"], view["keys"]
                footer = keys.footer(
                    [key for key in offered if key[0] != "escape"], [("q", "", "back to the prompt")], size()[0]
                )
                control.text = ANSI("\n".join(map(terminal.ansi, [*view["body"], footer])))
                app.invalidate()
                await asyncio.sleep(1 / 40 if terminal.bytes_per_second() > 1e6 else 1 / 10)
        pressed.put_nowait("q")

    async def obey() -> None:
        with contextlib.suppress(HostLostError):
            while (key := await pressed.get()) not in _LEAVE:
                if (line := keys.line_for(offered, key)) and not (await link.execute(line, size())).get("live"):
                    break
        app.exit()

    def begin() -> None:
        app.create_background_task(paint())
        app.create_background_task(obey())

    await app.run_async(pre_run=begin)
    await link.execute("show none", size())

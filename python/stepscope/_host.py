"""The thread that answers the agent."""

import sys
import threading
from collections.abc import Callable

from . import _channel
from ._log import describe, warn
from ._plugins import Plugin, WsgiApplication
from ._recording import recorder


class Host:
    def __init__(self, choose_plugin: Callable[[], Plugin | None]) -> None:
        #: By the plugin's name and the path.
        self.routes: dict[tuple[str, str], WsgiApplication] = {}
        #: Who waits for the replies to each capture that the script asked for, by its id.
        self.listeners: dict[str, Callable[[_channel.Message], None]] = {}
        self._choose_plugin = choose_plugin
        self.thread = threading.Thread(target=self._serve, name="stepscope", daemon=True)

    def _serve(self) -> None:
        while True:
            try:
                message = _channel.receive(recorder.start_if_due())
            except EOFError:
                recorder.cut_short("the agent has gone")
                return
            try:
                if message is not None:
                    self._handle(message)
            except Exception as error:
                warn(f"cannot answer the agent: {describe(error)}")

    def _handle(self, message: _channel.Message) -> None:
        kind, fields = message
        if kind == "start":
            recorder.request(message, self._choose_plugin())
        elif kind == "stop":
            recorder.request_stop(fields["id"])
        elif kind == "stacks":
            _channel.send("stacks", id=fields["id"], text=_format_stacks())
        elif kind == "route":
            from ._routes import answer

            application = self.routes[fields["plugin"], fields["path"]]
            threading.Thread(target=answer, args=(application, message), daemon=True).start()
        elif kind in ("capturing", "captured") and (listener := self.listeners.get(fields["id"])):
            listener(message)


def _format_stacks() -> str:
    import traceback

    names = {thread.ident: thread.name for thread in threading.enumerate()}
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    # The main thread comes first, in case the message is cut.
    order = sorted(frames, key=lambda ident: ident != threading.main_thread().ident)
    return "\n".join(
        f"Thread {names.get(ident, ident)} (most recent call last):\n"
        + "".join(traceback.format_stack(frames[ident], limit=64))
        for ident in order
    )

"""The thread that answers the agent."""

import sys
import threading
import time
from collections.abc import Callable

from . import _channel, _failure, _loop_position, _native
from ._kernels import kernels
from ._log import describe, warn
from ._plugins import Plugin, WsgiApplication
from ._recording import recorder
from ._steps import steps

_TICK_SECONDS = 1.0

#: Ours that are running, for the hook that runs before a fork.
live_threads: list[threading.Thread] = []


class Host:
    def __init__(
        self, choose_plugin: Callable[[], Plugin | None], is_cupti_taken: Callable[[], bool]
    ) -> None:
        #: By the plugin's name and the path.
        self.routes: dict[tuple[str, str], WsgiApplication] = {}
        #: Who waits for the replies to each capture that the script asked for, by its id.
        self.listeners: dict[str, Callable[[_channel.Message], None]] = {}
        self._choose_plugin = choose_plugin
        self._is_cupti_taken = is_cupti_taken
        self.thread = threading.Thread(target=self._serve, name="stepscope", daemon=True)

    def start(self) -> None:
        live_threads.append(self.thread)
        self.thread.start()

    def _serve(self) -> None:
        next_tick = time.monotonic() + _TICK_SECONDS
        while True:
            try:
                timeout = min(recorder.poll() or _TICK_SECONDS, _TICK_SECONDS)
                if (message := _channel.receive(timeout)) is not None:
                    self._handle(message)
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + _TICK_SECONDS
                    self._tick()
            except EOFError:
                recorder.cut_short("the agent has gone")
                kernels.make_way()
                live_threads.remove(self.thread)
                return
            except Exception as error:
                warn(f"cannot answer the agent: {describe(error)}")
                time.sleep(0.01)

    def _tick(self) -> None:
        steps.note_next_position()
        with recorder.lock:
            kernels.resume(lambda: recorder.is_tracing() or self._is_cupti_taken())
        # The script's other threads, or its exit handlers, may put off our own for long.
        if (error := _failure.uncaught()) is not None:
            _failure.report(error, is_fatal=True)

    def _handle(self, message: _channel.Message) -> None:
        kind, fields = message
        if kind == "start":
            recorder.request(message, self._choose_plugin())
        elif kind == "stop":
            recorder.request_stop(fields["id"])
        elif kind == "stacks":
            _channel.send("stacks", id=fields["id"], text=_format_stacks())
        elif kind == "position":
            in_loop = _native.in_marked_step() or _loop_position.is_in_loop()
            _channel.send("position", id=fields["id"], in_loop=in_loop)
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

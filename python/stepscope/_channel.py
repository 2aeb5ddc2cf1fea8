"""Messages to and from the agent. src/ring/control.h lists them."""

from typing import NamedTuple

from . import _native

_MAX_VALUE_BYTES = 60_000


class Message(NamedTuple):
    kind: str
    fields: dict[str, str]

    def number(self, key: str, default: int = 0) -> int:
        return int(self.fields.get(key, default))


def send(kind: str, /, **fields: str | int | None) -> bool:
    """Leaves out the fields that are None. False when there is no agent to hear it."""
    parts = [kind.encode()]
    for key, value in fields.items():
        if value is not None:
            text = f"{key}={int(value) if isinstance(value, bool) else value}"
            parts.append(_encode(text).replace(b"\0", b" ")[:_MAX_VALUE_BYTES])
    return _native.send(b"\0".join(parts) + b"\0")


def receive(timeout_seconds: float | None) -> Message | None:
    """None on a timeout. Raises EOFError once there is no agent."""
    packet = _native.receive(-1 if timeout_seconds is None else max(0, int(timeout_seconds * 1000)))
    if packet is None:
        raise EOFError
    if not packet:
        return None
    kind, *fields = packet.decode(errors="surrogateescape").rstrip("\0").split("\0")
    return Message(kind, dict(field.partition("=")[::2] for field in fields))


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")

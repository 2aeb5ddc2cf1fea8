"""Writes small profiles by hand. Times are microseconds."""

import gzip
import json
import struct
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"
TENSORFLOW_LOOP = DATA / "tensorflow-loop.xplane.pb.gz"
JAX_MLP = DATA / "jax-mlp.xplane.pb.gz"
TORCH_DDP = DATA / "torch-ddp"
PARTS = ("input", "compute", "communication", "compile", "checkpoint", "other", "idle")


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(**fields):
    """message(f1="a", f2=[1, 2])"""
    return b"".join(
        field(int(key[1:]), value)
        for key, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    )


def event(name, start, duration, **args):
    return (name, start, duration, args)


def plane(name, lines, timestamp_ns=0, ids=None, **facts):
    """`lines` maps each line's name to its events. Their ids count from 1, unless given."""
    kinds, stat_names = {}, {}

    def stats(values):
        kind_of = {int: 4, float: 2, str: 5, bytes: 6}
        return [
            field(1, stat_names.setdefault(key, len(stat_names) + 1))
            + field(kind_of[type(value)], value)
            for key, value in values.items()
        ]

    def encode(kind, start, duration, args):
        number = kinds.setdefault(kind, len(kinds))
        return message(f1=number, f2=round(start * 1e6), f3=round(duration * 1e6), f4=stats(args))

    def table(names):
        return [message(f1=number, f2=message(f1=number, f2=key)) for key, number in names.items()]

    encoded = [
        message(f1=number, f2=line, f3=timestamp_ns, f4=[encode(*one) for one in events])
        for number, (line, events) in zip(
            ids or range(1, len(lines) + 1), lines.items(), strict=True
        )
    ]
    own_stats = stats(facts)
    return field(
        1, message(f2=name, f3=encoded, f4=table(kinds), f5=table(stat_names), f6=own_stats)
    )


def write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_xspace(path, events=(), *, lines=None, planes=b"", start_ns=None):
    data = plane("/host:CPU", {"main": events, **(lines or {})}) + planes
    if start_ns is not None:
        data += plane("Task Environment", {}, profile_start_time=start_ns)
    return write(path, data)


def span(name, start, duration, cat="", pid=1, tid=1, **args):
    entry = {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration}
    return {**entry, "cat": cat, "args": args}


def write_chrome(path, entries, **top):
    return write(path, json.dumps({**top, "traceEvents": entries}).encode())


def training(steps, inside, between=lambda step: {}, name="train"):
    """Back-to-back steps. Each function maps a step's number to {scope: duration}."""
    events, now = [], 0
    for step in range(steps):
        scopes = inside(step) if callable(inside) else inside
        events.append(event(name, now, sum(scopes.values()), step_num=step, _r=1))
        for scope, duration in [*scopes.items(), *between(step).items()]:
            if scope and duration:
                events.append(event(scope, now, duration))
            now += duration
    return events


def unpacked(path):
    return gzip.decompress(Path(path).read_bytes())


def by(key, rows):
    return {row[key]: row for row in rows}

"""Stands in for an iterator, and records each `next()` of the training thread as input."""

from collections.abc import Iterator
from threading import get_ident
from typing import Any

from .. import _native
from .base import is_in_background


class Batches:
    def __init__(self, source: Iterator[Any]) -> None:
        self._source = source

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Any:
        if is_in_background(get_ident()):
            return next(self._source)
        with _native.Trace("input"):
            return next(self._source)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_source"), name)

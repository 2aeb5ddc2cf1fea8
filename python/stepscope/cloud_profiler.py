"""Stands in for google.cloud.aiplatform.training_utils.cloud_profiler."""

import sys

from . import _runtime

__all__ = ["init"]


def init(plugin: str | None = None) -> None:
    """Lets Vertex AI capture this job. Raises ValueError for an unknown plugin, and nothing else.

    With no plugin, the framework is whichever the script uses.
    """
    _runtime.init(plugin)


# Google's package has the same function as `initializer.initialize`.
initialize = init
initializer = sys.modules[__name__]

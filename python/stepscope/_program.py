"""Finds the `stepscope` program that was built with this package."""

import os

# From the package's folder: in a wheel, in a build, and after `make install`.
_PLACES = ("bin/stepscope", "../../stepscope", "../../../../bin/stepscope")


def program_path() -> str:
    """STEPSCOPE_PROGRAM names another. Raises FileNotFoundError when there is none."""
    if chosen := os.environ.get("STEPSCOPE_PROGRAM"):
        return chosen
    package = os.path.dirname(os.path.realpath(__file__))
    for place in _PLACES:
        path = os.path.normpath(os.path.join(package, place))
        if os.path.isfile(path):
            return path
    raise FileNotFoundError(f"the stepscope program is missing from {package}: install it again")

# ruff: noqa: ANN001, ANN201, ANN202, UP031, UP036
"""`stepscope run` puts this folder on PYTHONPATH, so every Python of the job runs this file first.

It must therefore suit any version of Python, and import nothing that the script might not expect:
the package is loaded only when the script imports it, or a framework.
"""

import os
import sys

STARTUP = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(STARTUP)
FRAMEWORKS = ("tensorflow", "keras", "tf_keras", "jax", "torch")


class StepscopeFinder:
    """Finds our package, and nothing that is installed beside it."""

    is_asked = False

    def find_spec(self, name, path=None, target=None):
        if name == "stepscope":
            return package_spec()
        if name not in FRAMEWORKS or self.is_asked or "stepscope" in sys.modules:
            return None
        self.is_asked = True
        try:
            from stepscope._imports import watcher
        except (ImportError, SyntaxError) as error:
            # No wider, since a signal handler of the script may raise here too.
            sys.stderr.write("stepscope: %s; training goes on unprofiled\n" % error)
            return None
        return watcher.find_spec(name, path, target)


def package_spec():
    from importlib.machinery import ModuleSpec, SourceFileLoader

    class ArmingLoader(SourceFileLoader):
        def exec_module(self, module):
            if sys.version_info < (3, 10):
                raise ImportError("stepscope needs Python 3.10 or later")
            SourceFileLoader.exec_module(self, module)
            module._runtime.arm()

    source = os.path.join(PACKAGE, "__init__.py")
    spec = ModuleSpec("stepscope", ArmingLoader("stepscope", source), origin=source)
    spec.submodule_search_locations = [PACKAGE]
    spec.has_location = True
    return spec


def run_the_hidden_sitecustomize():
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != STARTUP]
    ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if sys.version_info >= (3, 4):
    sys.meta_path.insert(0, StepscopeFinder())
run_the_hidden_sitecustomize()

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
TRAINING_UTILS = "google.cloud.aiplatform.training_utils"
CLOUD_PROFILER = TRAINING_UTILS + ".cloud_profiler"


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


class CloudProfilerFinder:
    """Answers the import of Vertex AI's profiler with ours, as only one can have the ports."""

    def find_spec(self, name, path=None, target=None):
        is_above = (CLOUD_PROFILER + ".").startswith(name + ".")
        if not is_above or os.environ.get("STEPSCOPE_DISABLE", "") not in ("", "0"):
            return None
        from importlib.machinery import ModuleSpec

        if name == CLOUD_PROFILER:
            return ModuleSpec(name, self)
        if not is_importing(TRAINING_UTILS):
            return None
        # An image without Google's SDK gets empty packages, and for this import alone.
        others = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        found = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        return found or ModuleSpec(name, None, is_package=True)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        from stepscope import cloud_profiler

        sys.modules[CLOUD_PROFILER] = sys.modules[CLOUD_PROFILER + ".initializer"] = cloud_profiler


def is_importing(package):
    """Whether the import that a finder was called for names `package`, or a part of it."""
    frame = sys._getframe(2)
    while frame is not None and frame.f_globals.get("__name__", "").endswith(
        ("importlib._bootstrap", "_frozen_importlib")
    ):
        if str(frame.f_locals.get("name")).startswith(package):
            return True
        frame = frame.f_back
    return False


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
if sys.version_info >= (3, 10):
    sys.meta_path.insert(0, CloudProfilerFinder())
run_the_hidden_sitecustomize()

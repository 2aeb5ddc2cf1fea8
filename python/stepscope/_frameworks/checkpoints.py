"""The calls with which libraries save a checkpoint. The outermost one becomes the scope."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from .._imports import when_imported
from .base import guarded, record_calls, replace

Hook = Callable[[Any, str], None]

# A script may wait after every step, for a save that has long finished.
_SHORTEST_WAIT_SECONDS = 0.001


def _saves(owner: Any, name: str) -> None:
    record_calls(owner, name, "checkpoint")


def _may_save(owner: Any, name: str) -> None:
    """It is called at every step, and returns False or None unless one is due."""
    record_calls(owner, name, "checkpoint", lambda saved, _: saved not in (False, None))


def _waits(owner: Any, name: str) -> None:
    record_calls(owner, name, "checkpoint", lambda _, seconds: seconds >= _SHORTEST_WAIT_SECONDS)


def _starts_saving(owner: Any, name: str) -> None:
    """It returns a plain future, or an object that holds two. A wait for those counts too."""
    from concurrent.futures import Future

    recorded = type("Future", (Future,), {"__slots__": ()})
    _waits(recorded, "result")

    def start(save: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        response = save(*args, **kwargs)
        with guarded("cannot see the waits for an asynchronous checkpoint"):
            for future in (response, *getattr(response, "__dict__", {}).values()):
                if type(future) is Future:
                    future.__class__ = recorded
        return response

    replace(owner, name, start)
    _saves(owner, name)


_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")
_ORBAX = "orbax.checkpoint"
_ORBAX_V1 = "orbax.checkpoint.experimental.v1._src"

# By the module that defines them. A release may lack some of a module's calls, but not all.
_CALLS: dict[str, dict[str, Hook]] = {
    "accelerate.accelerator": {
        f"Accelerator.{method}": _saves for method in ("save", "save_model", "save_state")
    },
    "transformers.trainer": {"Trainer._save_checkpoint": _saves, "Trainer.save_model": _saves},
    "transformers.modeling_utils": {"PreTrainedModel.save_pretrained": _saves},
    "transformers.tokenization_utils_base": {"PreTrainedTokenizerBase.save_pretrained": _saves},
    **{f"{top}.trainer.trainer": {"Trainer.save_checkpoint": _saves} for top in _LIGHTNING},
    **{
        f"{top}.callbacks.model_checkpoint": {
            "ModelCheckpoint._save_checkpoint": _saves,
            "ModelCheckpoint._remove_checkpoint": _saves,
        }
        for top in _LIGHTNING
    },
    "lightning.fabric.fabric": {"Fabric.save": _saves},
    "lightning_fabric.fabric": {"Fabric.save": _saves},
    **{
        f"safetensors.{kind}": {"save": _saves, "save_file": _saves, "save_model": _saves}
        for kind in ("torch", "numpy", "flax", "tensorflow")
    },
    "torch.distributed.checkpoint.state_dict_saver": {
        "save": _saves,
        "save_state_dict": _saves,
        "async_save": _starts_saving,
    },
    # Not get_model_state_dict, which also serves to average weights or to send them elsewhere.
    "torch.distributed.checkpoint.state_dict": {
        "get_state_dict": _saves,
        "get_optimizer_state_dict": _saves,
    },
    "keras.src.saving.saving_api": {"save_model": _saves},
    "flax.serialization": {"to_bytes": _saves, "msgpack_serialize": _saves},
    "flax.training.checkpoints": {
        "save_checkpoint": _saves,
        "save_checkpoint_multiprocess": _saves,
        "AsyncManager.wait_previous_save": _waits,
    },
    f"{_ORBAX}.checkpoint_manager": {
        "CheckpointManager.save": _may_save,
        "CheckpointManager.wait_until_finished": _waits,
        "CheckpointManager.close": _waits,
    },
    f"{_ORBAX}._src.checkpointers.checkpointer": {"Checkpointer.save": _saves},
    f"{_ORBAX}._src.checkpointers.standard_checkpointer": {"StandardCheckpointer.save": _saves},
    f"{_ORBAX}._src.checkpointers.async_checkpointer": {
        "AsyncCheckpointer.save": _saves,
        "AsyncCheckpointer.wait_until_finished": _waits,
        "AsyncCheckpointer.close": _waits,
    },
    f"{_ORBAX_V1}.saving.execution": {
        "save_checkpointables_impl": _saves,
        "_SaveResponse.result": _waits,
    },
    f"{_ORBAX_V1}.training.checkpointer": {
        "Checkpointer.save_checkpointables_async": _may_save,
        "_AsyncSaveResponse.result": _waits,
    },
}


def watch() -> None:
    for module, calls in _CALLS.items():
        when_imported(module, partial(_hook, calls))


def _hook(calls: dict[str, Hook], module: ModuleType) -> None:
    found = False
    for path, hook in calls.items():
        type_name, _, name = path.rpartition(".")
        owner = getattr(module, type_name, None) if type_name else module
        if (original := getattr(owner, name, None)) is not None:
            found = True
            hook(owner, name)
            if owner is module:
                _export_again(module, name, original)
    if not found:
        raise AttributeError(f"it has no {next(iter(calls))}")


def _export_again(module: ModuleType, name: str, original: object) -> None:
    """Its package and the script may have imported the function before we were loaded."""
    for holder in (module.__name__.rpartition(".")[0], "__main__"):
        variables = getattr(sys.modules.get(holder), "__dict__", {})
        for alias in [key for key, value in list(variables.items()) if value is original]:
            variables[alias] = getattr(module, name)

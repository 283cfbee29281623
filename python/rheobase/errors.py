"""The exceptions. Each has the message that the command line prints: what is wrong, where, and what to do."""

from importlib import import_module
from types import ModuleType


class Error(Exception):
    """Anything that rheobase refuses or fails at."""


class InputError(Error, ValueError):
    """A fault in the model, its data or the arguments; the command's exit status 2."""


class MachineError(Error, OSError):
    """A failure of the machine, such as a full disk."""


def refusal(message: str, remedy: str) -> InputError:
    """An error that is laid out like those of the library."""
    return InputError(f"{message}\n  |\n  = help: {remedy}")


def optional(module: str) -> ModuleType:
    """Imports a library that only some functions need."""
    try:
        return import_module(module)
    except ModuleNotFoundError as missing:
        if missing.name != module.partition(".")[0]:
            raise
        package = {"sklearn": "scikit-learn"}.get(missing.name, missing.name)
        raise ModuleNotFoundError(f"this needs {package}: pip install {package}", name=missing.name) from None

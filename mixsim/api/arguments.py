"""The check of integer arguments that the public functions share."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

from mixsim.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
INTEGERS = (
    "k",
    "k_max",
    "starts",
    "draws",
    "jobs",
    "max_steps",
    "seed",
    "replications",
    "n",
    "n_max",
)


def checks_integers(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Pass each argument named in INTEGERS as a plain int, or as None where that is its default."""
    parameters = signature(function).parameters

    def checked(name: str, value: Any) -> Any:
        if name not in INTEGERS or name not in parameters or value is parameters[name].default:
            return value
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise InputError(f"{name} is {value!r:.40}, a {type(value).__name__}. Give an integer.")
        return int(value)

    @wraps(function)
    def wrapper(*args: Any, **options: Any) -> Result:
        named = [checked(name, value) for name, value in zip(parameters, args, strict=False)]
        options = {name: checked(name, value) for name, value in options.items()}
        return function(*named, *args[len(named) :], **options)

    return wrapper

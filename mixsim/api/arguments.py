"""The check of numeric arguments that the public functions share."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from numbers import Integral, Real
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
REALS = ("tolerance", "alpha", "target")


def checks_numbers(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Pass each argument in INTEGERS or REALS as a plain number, unless it is the default."""
    parameters = signature(function).parameters
    numeric = parameters.keys() & {*INTEGERS, *REALS}

    def checked(name: str, value: Any) -> Any:
        if name not in numeric or value is parameters[name].default:
            return value
        kind, wanted = (Integral, "an integer") if name in INTEGERS else (Real, "a number")
        if isinstance(value, bool) or not issubclass(type(value), kind):
            raise InputError(f"{name} is {value!r:.40}, a {type(value).__name__}. Give {wanted}.")
        return int(value) if name in INTEGERS else float(value)

    @wraps(function)
    def wrapper(*args: Any, **options: Any) -> Result:
        named = [checked(name, value) for name, value in zip(parameters, args, strict=False)]
        options = {name: checked(name, value) for name, value in options.items()}
        return function(*named, *args[len(named) :], **options)

    return wrapper

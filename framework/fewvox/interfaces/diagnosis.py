"""Saying where a plugin's code failed and, for the usual mistakes, what to write instead."""

import re
import traceback
from pathlib import Path

from fewvox.core.errors import FewvoxError

_UNTRACED = "or set `traceable = False` on a model or feature to run it outside jit"
_USUAL_MISTAKES = {
    r"^TracerBoolConversionError": (
        "Python's if, while, and, or, min and max cannot look at an array under jit; "
        "use jnp.where, jnp.minimum or jnp.maximum"
    ),
    r"^NonConcreteBooleanIndexError": (
        "indexing by a mask has no fixed shape under jit; "
        "use jnp.where(mask, ...), or frames.average(...) for a mean over the real frames"
    ),
    r"^TracerArrayConversionError": (
        f"NumPy, SciPy and scikit-learn cannot read an array under jit; use jax.numpy, {_UNTRACED}"
    ),
    r"^TracerIntegerConversionError|static start/stop/step|must be static|of concrete values": (
        "a shape, slice or range cannot depend on an array under jit; "
        "keep the padded length and mask the rest, or take the number from a setting"
    ),
    r"^ConcretizationTypeError": (
        "float(), int(), .item() and data-dependent shapes need a value that jit does not have; "
        f"keep it as an array, {_UNTRACED}"
    ),
    r"JAX arrays are immutable": "JAX arrays cannot be changed; write `x = x.at[i].set(value)`",
    r"^FrozenInstanceError|^AttributeError: Cannot set attribute": (
        "a plugin's fields are fixed settings; return what it learns instead of storing it on self"
    ),
    r"not a valid JAX type|as an abstract array": (
        "learnt state may hold only arrays and Equinox modules, within tuples and dicts; "
        "to pass a module to your own jit, use eqx.filter_jit or fewvox.compiled"
    ),
    r"mutable default": "a setting cannot be a list; write `sizes: tuple[int, ...] = (8, 16)`",
}
_HINTS = {
    r"\b(Frames|Takes)\b.*(attribute|subscriptable|len\(\)|iterable|argument)"
    r"|(operand|got).*\b(Frames|Takes)\b": (
        "the array is in .values, with .mask; .mean() and .average(x) leave out the padding"
    ),
    r"^ModuleNotFoundError": "install it beside fewvox; a plugin of several files needs a package",
    r"^SystemExit": 'put what runs as a script under `if __name__ == "__main__":`',
}


def explain(error: BaseException, module: str) -> str:
    """One line: the cause, and the last line that the error reached in that module's package."""
    if isinstance(error, FewvoxError):
        return str(error)
    summary = f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"
    cause = next(
        (advice for sign, advice in _USUAL_MISTAKES.items() if re.search(sign, summary)), summary
    )
    hints = [hint for sign, hint in _HINTS.items() if cause == summary and re.search(sign, summary)]
    return "; ".join([cause, *hints]) + _place(error, module)


def _place(error: BaseException, module: str) -> str:
    package = module.partition(".")[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return places[-1] if places else ""

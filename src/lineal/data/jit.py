"""The decorator for Numba kernels. Importing this costs a third of a second: do it lazily."""

from collections.abc import Callable
from typing import Any

import numba

# Lets sums vectorise, without the flags that assume NaN and infinity away.
REORDER = {"reassoc", "contract", "nsz"}


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile serial code that releases the GIL; threads come from `parallel_map`."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)
        try:
            dispatcher = compiled(function)
            dispatcher.enable_caching()
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            pass
        return dispatcher

    return compile_lazily

"""Local response normalisation and its gradient."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from ._arguments import flag, integer, real
from ._arrays import FLOATS, Array, Layout, checked_type, native
from ._calls import Recipe, call
from ._codes import Family
from ._gradients import adjoint, full_layout, with_values
from ._plan import pooling
from ._public import public
from ._reduction import Reduction
from ._windows import LIMIT, Window, Windows

_INPUT = ("array_like", "Of shape ``(N, C, ...)``, or ``(N, ..., C)`` with `channels_last`.")


def _checked(input: Layout, channels_last: Any, size: Any, alpha: Any, beta: Any, k: Any) -> tuple[Windows, Reduction]:
    checked_type(input, "input", FLOATS)
    if len(input.shape) < 2:
        raise ValueError(f"input must have a batch axis and one of channels, got shape {input.shape}")
    axis = len(input.shape) - 1 if flag(channels_last, "channels_last") else 1
    size, channels = integer(size, "size", 1, LIMIT), input.shape[axis]
    before, after = (max(0, min(side, channels - 1)) for side in (size // 2, (size - 1) // 2))
    window = Window(channels, before + 1 + after, 1, 1, before, after, channels)
    formula = {"scale": real(alpha, "alpha") / size, "power": -real(beta, "beta"), "bias": real(k, "k")}
    return {axis: window}, Reduction(Family.RESPONSE, native(input.dtype))._replace(**formula)  # type: ignore[arg-type]


def _describe(input: Layout, *settings: Any) -> Recipe:
    return pooling(input, *_checked(input, *settings))


@public(input=_INPUT)
def local_response_norm(
    input: ArrayLike,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Divide each element by ``(k + alpha / size * s) ** beta``, where s sums the squares of its neighbours.

    The neighbours of channel c are channels ``c - size // 2`` to ``c + (size - 1) // 2``.

    {parameters}

    Returns
    -------
    ndarray
        In the input's shape, dtype and memory order.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.local_response_norm([[3.0, 4.0]], 3, alpha=3, beta=0.5, k=0).round(3).tolist()
    [[0.6, 0.8]]
    """
    return call(_describe, (input,), (channels_last, size, alpha, beta, k), out, threads)


def _describe_gradient(grad_output: Layout, input: Layout, *settings: Any) -> Recipe:
    full = full_layout(grad_output, input)
    windows, r = _checked(input, *settings)
    return adjoint([grad_output, input], full, windows, r._replace(family=Family.RESPONSE_GRADIENT, dtype=full.dtype))


@public(input=_INPUT)
def local_response_norm_backward(
    grad_output: ArrayLike,
    input: ArrayLike,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    *,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Compute the gradient of `local_response_norm`.

    {parameters}

    Returns
    -------
    ndarray
        The gradient of the input, in the dtype of `grad_output`.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.local_response_norm_backward([[1.0, 0.0]], [[3.0, 4.0]], 3, alpha=3, beta=0.5, k=0).round(3).tolist()
    [[0.128, -0.096]]
    """
    settings = channels_last, size, alpha, beta, k
    return call(_describe_gradient, (grad_output, with_values(input)), settings, out, threads)

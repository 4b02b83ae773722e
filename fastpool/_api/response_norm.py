"""Local response normalisation and its gradient."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from .._check._windows import NEIGHBOURS
from .._check.arguments import Flag, Integer, Real, flag, integer, real_number
from .._check.arrays import FLOATS, Array, checked_type, gradient_shape, native, with_values
from .._check.outputs import Output, Response
from .._run._call import call
from .._run._operation import Operation
from .public import public

_INPUT = ("array_like", "Of shape ``(N, C, ...)``, or ``(N, ..., C)`` with `channels_last`.")


def _checked(input: Array, channels_last: Any, size: Any, alpha: Any, beta: Any, k: Any) -> tuple[Response, range]:
    checked_type(input, "input", FLOATS)
    if input.ndim < 2:
        raise ValueError(f"input must have a batch axis and one of channels, got shape {input.shape}")
    axis = input.ndim - 1 if flag(channels_last, "channels_last") else 1
    size = integer(size, "size", 1, _core.LIMIT)
    scale, power, bias = real_number(alpha, "alpha") / size, -real_number(beta, "beta"), real_number(k, "k")
    return Response(bias, scale, power), range(axis, axis + 1)


def _describe(input: Array, *options: Any) -> Operation:
    response, axes = _checked(input, *options)
    return Operation([Output("response_norm", native(input.dtype), response)], NEIGHBOURS, axes)


@public(input=_INPUT)
def local_response_norm(
    input: ArrayLike,
    size: Integer,
    alpha: Real = 1e-4,
    beta: Real = 0.75,
    k: Real = 1.0,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    return call(_describe, (input,), (channels_last, size, alpha, beta, k), (size,), out, threads)


def _describe_gradient(grad_output: Array, input: Array, *options: Any) -> Operation:
    gradient_shape(grad_output, input)
    response, axes = _checked(input, *options)
    gradient = Output("response_norm_gradient", native(grad_output.dtype), response)
    return Operation([gradient], NEIGHBOURS, axes, inputs=("gradient", "data"))


@public(input=_INPUT)
def local_response_norm_backward(
    grad_output: ArrayLike,
    input: ArrayLike,
    size: Integer,
    alpha: Real = 1e-4,
    beta: Real = 0.75,
    k: Real = 1.0,
    *,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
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
    options = channels_last, size, alpha, beta, k
    return call(_describe_gradient, (grad_output, with_values(input)), options, (size,), out, threads)

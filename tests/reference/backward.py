"""The gradients. `n` is the number of pooled axes."""

import numpy as np

from . import forward
from .reductions import extreme_tap, narrow, norm, widen
from .windows import Planes, as_array, deliver, spatial_axes


def _shape(input):
    return input if isinstance(input, tuple) else np.shape(input)


def _per_window(windows, grad):
    if grad.shape != windows.output_shape:
        raise ValueError(f"grad_output must have shape {windows.output_shape}")
    return widen(windows.flatten(grad))


def _follow(n, grad_output, shape, indices, channels_last):
    grad, indices = as_array(grad_output), as_array(indices)
    if grad.shape != indices.shape:
        raise ValueError("grad_output and indices differ in shape")
    planes = Planes(shape, spatial_axes(n, len(shape), channels_last))
    targets = forward.checked_indices(planes.flatten(indices), planes.size)
    result = np.zeros((len(targets), planes.size), np.longdouble)
    with np.errstate(invalid="ignore"):
        np.add.at(result, (np.arange(len(result))[:, None], targets), widen(planes.flatten(grad)))
    return narrow(planes.restore(result, planes.lengths), grad.dtype)


def _spread(windows, grad, divisor):
    with np.errstate(invalid="ignore"):
        shares = _per_window(windows, grad) / divisor.astype(np.longdouble)
        return narrow(windows.scatter(shares[..., None]), grad.dtype)


def _spatial(n, array, channels_last):
    return [np.shape(array)[axis] for axis in spatial_axes(n, np.ndim(array), channels_last)]


def max_pool(
    n,
    grad_output,
    input,
    kernel_size,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    indices=None,
    *,
    channels_last=False,
    out=None,
    threads=None,
):
    if indices is None:
        geometry = kernel_size, stride, padding, dilation, ceil_mode
        _, indices = forward.max_pool(n, input, *geometry, True, channels_last=channels_last)
    return deliver(_follow(n, grad_output, _shape(input), indices, channels_last), out)


def avg_pool(
    n,
    grad_output,
    input,
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
    *,
    dilation=1,
    channels_last=False,
    out=None,
    threads=None,
):
    windows = forward.sliding(n, _shape(input), channels_last, kernel_size, stride, padding, dilation, ceil_mode)
    divisor = forward.divisors(windows, count_include_pad, divisor_override)
    return deliver(_spread(windows, as_array(grad_output), divisor), out)


def adaptive_max_pool(n, grad_output, input, indices=None, *, channels_last=False, out=None, threads=None):
    if indices is None:
        output_size = _spatial(n, grad_output, channels_last)
        _, indices = forward.adaptive_max_pool(n, input, output_size, True, channels_last=channels_last)
    return deliver(_follow(n, grad_output, _shape(input), indices, channels_last), out)


def adaptive_avg_pool(n, grad_output, input, *, channels_last=False, out=None, threads=None):
    windows = forward.adaptive(n, _shape(input), channels_last, _spatial(n, grad_output, channels_last))
    return deliver(_spread(windows, as_array(grad_output), windows.real_taps), out)


def lp_pool(
    n,
    grad_output,
    input,
    norm_type,
    kernel_size,
    stride=None,
    ceil_mode=False,
    *,
    padding=0,
    dilation=1,
    channels_last=False,
    out=None,
    threads=None,
):
    grad, x = as_array(grad_output), as_array(input)
    windows = forward.sliding(n, x.shape, channels_last, kernel_size, stride, padding, dilation, ceil_mode)
    values = windows.gather(x).astype(np.float64)
    with np.errstate(all="ignore"):
        if norm_type == np.inf:
            slopes = np.arange(values.shape[-1]) == extreme_tap(abs(values), windows.real)[..., None]
        else:
            ratios = abs(values) / norm(values, windows.real, norm_type)[..., None]
            slopes = np.where(values == 0, 0, ratios ** (np.longdouble(norm_type) - 1))
        shares = _per_window(windows, grad)[..., None] * np.sign(values) * slopes
        return deliver(narrow(windows.scatter(shares), grad.dtype), out)


def fractional_max_pool(n, grad_output, input, indices, *, channels_last=False, out=None, threads=None):
    return deliver(_follow(n, grad_output, _shape(input), indices, channels_last), out)


def max_unpool(n, grad_output, indices, *, channels_last=False, out=None, threads=None):
    grad, indices = as_array(grad_output), as_array(indices)
    planes = Planes(indices.shape, spatial_axes(n, indices.ndim, channels_last))
    remaining = planes.flatten(grad).copy()
    sources = forward.checked_indices(planes.flatten(indices), remaining.shape[1])
    result, rows = np.zeros(sources.shape, grad.dtype), np.arange(len(sources))
    for i in reversed(range(planes.size)):
        result[:, i] = remaining[rows, sources[:, i]]
        remaining[rows, sources[:, i]] = 0
    return deliver(planes.restore(result, planes.lengths), out)


def response_norm_terms(grad_output, input, size, alpha, beta, k, channels_last):
    """Return the gradient's two terms: by way of the numerator, and by way of the neighbours' denominators."""
    grad, x, axis = widen(as_array(grad_output)), widen(as_array(input)), -1 if channels_last else 1
    base = k + alpha * forward.channel_sums(x * x, axis, size // 2, (size - 1) // 2) / size
    direct = grad / base**beta
    neighbours = forward.channel_sums(direct * x / base, axis, (size - 1) // 2, size // 2)
    return direct, -2 * alpha * beta * x * neighbours / size


def local_response_norm_backward(
    grad_output, input, size, alpha=1e-4, beta=0.75, k=1.0, *, channels_last=False, out=None, threads=None
):
    direct, indirect = response_norm_terms(grad_output, input, size, alpha, beta, k, channels_last)
    return deliver(narrow(direct + indirect, as_array(grad_output).dtype), out)

"""From a call's window arguments and its arrays' shapes to a window on each axis of a request, or an error."""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE, PyObject
from libc.stdint cimport INT64_MAX, uint64_t

from .._core cimport (
    FP_ADAPTIVE, FP_CONSTANT, FP_EDGE, FP_FRACTIONAL, FP_KEPT, FP_LIMIT, FP_MAX_AXES, FP_REFLECT, FP_REGULAR,
    FP_SHRINK, FP_SYMMETRIC, FP_WRAP, fp_axis, fp_window,
)
from .._numpy cimport array_rank, array_shape, has_shape, item

from .arguments import Window, checked_shape, choice, entry_count, flag, integer, ratio, shown

cdef struct Axes:
    int count
    int[FP_MAX_AXES] at

cdef enum:
    EXPLICIT, VALID, SAME, SAME_LOWER, CAUSAL  # from SAME on, the padding follows from the window

cdef dict PADDINGS = {"valid": VALID, "same": SAME, "same_lower": SAME_LOWER, "causal": CAUSAL}
cdef dict BORDERS = {
    "constant": FP_CONSTANT, "edge": FP_EDGE, "reflect": FP_REFLECT, "symmetric": FP_SYMMETRIC, "wrap": FP_WRAP
}
cdef dict SCIPY_BORDERS = {"nearest": "edge", "mirror": "reflect"}


cdef inline Py_ssize_t entries(value) except -2:
    """-1 for what is no sequence."""
    if type(value) is tuple or type(value) is list:
        return Py_SIZE(value)
    return -1 if type(value) is int or value is None else entry_count(value)


cdef inline object entry(value, str name, int position, int count):
    """For one of `count` axes, from a value for all or a sequence."""
    cdef Py_ssize_t given = entries(value)
    if given != -1 and given != 1 and given != count:
        raise ValueError(f"{name} must have one entry, or one for each of {count} pooled axes, got {shown(value)}")
    if type(value) is tuple:
        return <object> item(<tuple> value, position if given > 1 else 0)
    return value if given == -1 else value[position if given > 1 else 0]


cdef int64_t any_number(value, str name, int64_t low, int64_t high) except? -1:
    return min(integer(value, name, low, None if high == INT64_MAX else high), INT64_MAX)


cdef inline int64_t number(value, str name, int64_t low, int64_t high) except? -1:
    """As `integer`, but held to 64 bits, and with no call of Python for a plain one."""
    cdef int overflow = 1
    cdef int64_t n = PyLong_AsLongLongAndOverflow(value, &overflow) if type(value) is int else 0
    return n if not overflow and low <= n <= high else any_number(value, name, low, high)


cdef inline int read(value, str name, int count, int64_t low, int64_t high, int64_t *numbers) except -1:
    """One for each of `count` axes."""
    cdef PyObject *own = NULL
    if type(value) is int:
        numbers[0] = number(value, name, low, high)
        for i in range(1, count):
            numbers[i] = numbers[0]
    elif type(value) is tuple and Py_SIZE(value) == count:
        for i in range(count):
            before, own = own, item(<tuple> value, i)
            numbers[i] = numbers[i - 1] if own == before else number(<object> own, name, low, high)
    else:
        for i in range(count):
            numbers[i] = number(entry(value, name, i, count), name, low, high)


cdef int64_t extent(value, str name, int64_t low) except -1:
    cdef int64_t length = number(value, name, low, INT64_MAX)
    if length == INT64_MAX and value > INT64_MAX:
        raise MemoryError(f"an axis of length {shown(value)} is too large to allocate; {name} asks for it")
    return length


cdef int keep_axes(fp_request *q, int rank, const int64_t *shape) noexcept:
    """Starts a request, which has room for so many axes, with none of them pooled."""
    q.rank = rank
    for axis in range(rank):
        q.axis[axis].window = fp_window(FP_KEPT, shape[axis], shape[axis], 1, 1, 1, 0, 0)
        q.axis[axis].border = FP_SHRINK


cdef int keep_shape(fp_request *q, shape) except -1:
    cdef int64_t[FP_MAX_AXES] lengths
    if len(shape) > FP_MAX_AXES:
        checked_shape(shape, "input")
    for axis in range(len(shape)):
        lengths[axis] = extent(shape[axis], "each length in input", 0)
    keep_axes(q, len(shape), lengths)


cdef tuple shape_of(const fp_request *q):
    return tuple([q.axis[axis].window.length for axis in range(q.rank)])


cdef tuple plane_of(const fp_request *q):
    return tuple([q.axis[axis].window.length for axis in range(q.rank) if q.axis[axis].window.kind != FP_KEPT])


cdef dict windows_of(const fp_request *q):
    cdef dict windows = {}
    for axis in range(q.rank):
        w = q.axis[axis].window
        if w.kind != FP_KEPT:
            fields = w.kind, w.length, w.count, w.kernel, w.stride, w.dilation, w.before, w.after, q.axis[axis].border
            windows[axis] = tuple.__new__(Window, fields)
    return windows


cdef inline fp_window *pooled(fp_request *q, int axis) except NULL:
    if q.axis[axis].window.length == 0:
        raise ValueError(f"the pooled axes of input must not be empty, but axis {axis} of shape {shape_of(q)} is")
    return &q.axis[axis].window


cdef int refuse_bare_size(tuple shape, size, str name) except -1:
    """Suggests the likelier layout first: a last axis of a few elements, behind longer ones, holds colours."""
    k = "None" if size is None else shown(integer(size, name))
    ways = [
        f"{name}=({k}, {k}) for the last two",
        f"{name}={k}, axes={(len(shape) - 3, len(shape) - 2)} for an image whose channels come last",
    ]
    *_, rows, columns, last = shape
    first, second = reversed(ways) if last <= 4 and last < min(rows, columns) else ways
    third = f"{name}=({k}, {k}, {k}) for {'all' if len(shape) == 3 else 'the last'} three"
    raise ValueError(f"{name}={k} doesn't say which axes of shape {shape} to pool: write {first}, {second}, or {third}")


cdef int choose_axes(const fp_request *q, Axes *axes, named, size, str name) except -1:
    cdef int rank = q.rank
    cdef uint64_t seen = 0
    cdef Py_ssize_t given = entries(size if named is None else named)
    if rank == 0:
        raise ValueError("input must have at least one axis, got shape ()")
    if type(size) is not int and type(size) is not tuple and name == "kernel_size" and getattr(size, "ndim", 0) > 1:
        raise TypeError(f"kernel_size must hold integers, got an array of shape {size.shape}; pass it as footprint=")
    if given == 0 or given > rank:
        if named is None:
            raise ValueError(f"{name} must have from 1 to {rank} entries, got {shown(size)}")
        raise ValueError(f"axes must name from 1 to {rank} axes, got {shown(named)}")
    if named is None and given == -1 and rank > 2:
        refuse_bare_size(shape_of(q), size, name)
    axes.count = given if given > 0 else rank if named is None else 1
    for i in range(axes.count):
        axes.at[i] = rank - axes.count + i
        if named is not None:
            axes.at[i] = (number(entry(named, "axes", i, axes.count), "each of axes", -rank, rank - 1) + rank) % rank
        if seen >> axes.at[i] & 1:
            raise ValueError(f"axes must not repeat an axis, got {shown(named)}")
        seen |= <uint64_t> 1 << axes.at[i]


cdef int read_kernels(fp_request *q, const Axes *axes, kernel_size, stride) except -1:
    cdef int64_t[FP_MAX_AXES] kernels, strides
    cdef double taps = 1
    read(kernel_size, "kernel_size", axes.count, 1, FP_LIMIT, kernels)
    for i in range(axes.count):
        taps *= kernels[i]
    if taps > FP_LIMIT:
        raise ValueError(f"kernel_size must make fewer than 2**48 taps, got {shown(kernel_size)}")
    cdef bint abut = stride is None or entries(stride) == 0
    if not abut:
        read(stride, "stride", axes.count, 1, FP_LIMIT, strides)
    for i in range(axes.count):
        w = &q.axis[axes.at[i]].window
        w.kind, w.kernel, w.stride = FP_REGULAR, kernels[i], kernels[i] if abut else strides[i]


cdef inline bint repeats_entry(value, int position) noexcept:
    if type(value) is not tuple or position >= Py_SIZE(value):
        return False
    return item(<tuple> value, position) == item(<tuple> value, position - 1)


cdef int read_padding(fp_request *q, const Axes *axes, padding) except -1:
    """Returns its mode."""
    cdef int64_t[2] sides
    if type(padding) is not int and isinstance(padding, str):
        if padding.lower() not in PADDINGS:
            names = "'valid', 'same', 'same_lower' or 'causal'"
            advice = "; in the any-axes functions, that is a padding_mode" if padding in BORDERS else ""
            raise ValueError(f"padding must be integers, {names}, got {shown(padding)}{advice}")
        return PADDINGS[padding.lower()]
    if axes.count == 1 and type(padding) is not int and entries(padding) == 2:
        raise ValueError(
            f"padding must have one entry for the one pooled axis, got {shown(padding)}: write ((before, after),) "
            "for its two sides, or 'causal' for windows that end at each sample"
        )
    for i in range(axes.count):
        if not i or type(padding) is not int and not repeats_entry(padding, i):
            pair = entry(padding, "padding", i, axes.count)
            if type(pair) is not int and entries(pair) not in (-1, 2):
                raise ValueError(f"an entry of padding must be an integer or a (before, after) pair, got {shown(pair)}")
            read(pair, "padding", 2, 0, FP_LIMIT, sides)
        w = &q.axis[axes.at[i]].window
        w.before, w.after = sides[0], sides[1]
    return EXPLICIT


cdef void pad_same(fp_window *w, int mode, int64_t span) noexcept:
    """For ceil(length / stride) windows."""
    cdef int64_t total = span - 1 if mode == CAUSAL else max(0, span - 1 - (w.length - 1) % w.stride)
    w.before = total if mode == CAUSAL else total // 2 if mode == SAME else total - total // 2
    w.after = total - w.before


cdef object floor_sum(count, step, start, divisor):
    """``sum((start + i * step) // divisor for i in range(count))``, in logarithmic time."""
    cdef object total = 0
    while count:
        total += step // divisor * (count * (count - 1) // 2) + start // divisor * count
        step, start = step % divisor, start % divisor
        count, start = divmod(step * count + start, divisor)
        step, divisor = divisor, step
    return total


cdef bint all_hold_a_tap(const fp_window *w, int64_t span) except -1:
    if w.before >= span or <uint64_t> (w.count - 1) * w.stride >= <uint64_t> w.length + w.before:
        return False
    if w.dilation <= w.length:
        return True
    # Taps can step over the input. They hit it from a start x exactly if x // d - (x - length) // d is 1, not 0.
    hits = floor_sum(w.count, w.stride, -w.before, w.dilation)
    return hits - floor_sum(w.count, w.stride, -w.before - w.length, w.dilation) == w.count


cdef int read_borders(fp_request *q, const Axes *axes, padding_mode) except -1:
    for i in range(axes.count):
        mode = entry(padding_mode, "padding_mode", i, axes.count)
        if mode is None:
            continue
        if isinstance(mode, str) and mode in SCIPY_BORDERS:
            raise ValueError(
                f"padding_mode takes NumPy's names: write {SCIPY_BORDERS[mode]!r} for SciPy's {mode!r}, and "
                "'symmetric' for its 'reflect'"
            )
        q.axis[axes.at[i]].border = BORDERS[choice(mode, "padding_mode", BORDERS)]
        if q.axis[axes.at[i]].window.length >> 62:
            raise ValueError(f"padding_mode needs axes of fewer than 2**62 elements, got shape {shape_of(q)}")


cdef object with_lengths(fp_request *q, const Axes *axes, kernel_size, uint64_t *whole):
    """Replaces each None by the length of its axis, and sets a bit for it."""
    for i in range(axes.count):
        whole[0] |= <uint64_t> (entry(kernel_size, "kernel_size", i, axes.count) is None) << i
    if not whole[0]:
        return kernel_size
    return [
        pooled(q, axes.at[i]).length if whole[0] >> i & 1 else entry(kernel_size, "kernel_size", i, axes.count)
        for i in range(axes.count)
    ]


cdef str kernel_name(tuple a, int first):
    """For the arguments of `slide`."""
    return a[first + 6] if len(a) > first + 6 else "kernel_size"


cdef int slide(fp_request *q, const Axes *axes, kernel_size, tuple a, int first, uint64_t whole) except -1:
    """The arguments from the first on are those of SLIDING. A `whole` axis is one window, whatever they say."""
    cdef int64_t d, span
    cdef int64_t[FP_MAX_AXES] dilations
    cdef uint64_t room
    cdef bint takes_axes = first > 0  # only `axes` ever stands before the arguments of SLIDING
    dilation, ceil_mode = <object> item(a, first + 3), <object> item(a, first + 4)
    read_kernels(q, axes, kernel_size, <object> item(a, first + 1))
    read(dilation, "dilation", axes.count, 1, INT64_MAX, dilations)
    cdef int mode = read_padding(q, axes, <object> item(a, first + 2))
    cdef bint rounds_up = ceil_mode is not False and flag(ceil_mode, "ceil_mode") and mode == EXPLICIT
    for i in range(axes.count):
        d, w = dilations[i], pooled(q, axes.at[i])
        if whole >> i & 1:
            w[0] = fp_window(FP_REGULAR, w.length, 1, w.length, w.length, 1, 0, 0)
            continue
        if <double> d * (w.kernel - 1) >= FP_LIMIT:
            given = shown(integer(entry(dilation, "dilation", i, axes.count), "dilation"))
            kernel = f"{kernel_name(a, first)} {w.kernel}"
            raise ValueError(f"{kernel} with dilation {given} must span fewer than 2**48 elements")
        w.dilation, span = d if w.kernel > 1 else 1, d * (w.kernel - 1) + 1
        if mode >= SAME:
            pad_same(w, mode, span)
        room = <uint64_t> w.length + w.before + w.after + (w.stride - 1 if rounds_up else 0)
        w.count = 0 if room < <uint64_t> span else min((room - span) // w.stride + 1, <uint64_t> INT64_MAX)
        if rounds_up and w.count and <uint64_t> (w.count - 1) * w.stride >= <uint64_t> w.length + w.before:
            w.count -= 1
        if not w.count or not (q.axis[axes.at[i]].border or all_hold_a_tap(w, span)):
            given = integer(entry(dilation, "dilation", i, axes.count), "dilation")
            can_leave_out = not w.count and takes_axes and axes.count > 1
            hint = ". To leave this axis unpooled, name the others in axes=" if can_leave_out else ""
            raise ValueError(
                f"{'a window holds only padding' if w.count else 'no window fits'} on axis {axes.at[i]} of length "
                f"{w.length}, with {kernel_name(a, first)} {w.kernel}, stride {w.stride}, padding "
                f"{(w.before, w.after)} and dilation {given}; every window must hold an element of the input{hint}"
            )


cdef void adapt(fp_window *w, int64_t count) noexcept:
    w.kind, w.count = FP_ADAPTIVE, count
    if count and w.length % count == 0:
        w.kind = FP_REGULAR
        w.kernel = w.stride = w.length // count


cdef int fractionate(fp_request *q, const Axes *axes, kernel_size, output_size, output_ratio) except -1:
    read_kernels(q, axes, kernel_size, 1)
    if (output_size is None) == (output_ratio is None):
        raise ValueError("exactly one of output_size and output_ratio must be given")
    name, sizes = ("output_ratio", output_ratio) if output_size is None else ("output_size", output_size)
    for i in range(axes.count):
        w, given = pooled(q, axes.at[i]), entry(sizes, name, i, axes.count)
        count = int(w.length * ratio(given, name)) if output_size is None else number(given, name, 1, FP_LIMIT)
        if not 1 <= count <= w.length - w.kernel + 1:
            raise ValueError(
                f"{name} asks for {count} windows on axis {axes.at[i]} of length {w.length}, "
                f"but kernel_size {w.kernel} allows from 1 to {w.length - w.kernel + 1}"
            )
        w.kind, w.count = FP_FRACTIONAL, count


cdef int unpool(fp_request *q, const Axes *axes, kernel_size, stride, padding, output_size) except -1:
    """The request starts with the shape of the values, which become the windows' counts."""
    cdef fp_window *w
    read_kernels(q, axes, kernel_size, stride)
    cdef int mode = read_padding(q, axes, padding), first = axes.at[0]
    if mode >= SAME and output_size is None:
        raise ValueError(f"padding={padding!r} fits several sizes, so output_size must be given")
    if axes.count < entries(output_size) == q.rank:
        for axis in range(q.rank):
            length = number(output_size[axis], "each length in output_size", 0, INT64_MAX)
            if q.axis[axis].window.kind == FP_KEPT and length != q.axis[axis].window.length:
                of, full = shape_of(q), shown(checked_shape(output_size, "output_size"))
                raise ValueError(f"output_size must match input {of} on the axes that aren't pooled, got {full}")
        output_size = output_size[first : first + axes.count]
    for i in range(axes.count):
        pooled(q, first + i)
    for i in range(axes.count):
        w = &q.axis[first + i].window
        if output_size is not None:
            w.length = extent(entry(output_size, "output_size", i, axes.count), "output_size", 1)
        else:
            default = <object> (w.count - 1) * w.stride + (w.kernel - w.before - w.after)
            if default < 1:
                problem = f"padding {(w.before, w.after)} leaves no element on axis {first + i}"
                raise ValueError(f"{problem}; use less, or give output_size")
            w.length = extent(default, "the output_size that kernel_size and stride give", 1)
        if mode >= SAME:
            pad_same(w, mode, w.kernel)


cdef int check_indices(indices, other, str of) except -1:
    if not has_shape(indices, array_rank(other), array_shape(other)):
        raise ValueError(f"indices must have the shape of {of}, {other.shape}, got {indices.shape}")


cdef bint take_counts(fp_request *q, const Axes *axes, array) noexcept:
    """Gives the pooled axes the array's lengths as counts of unknown windows. Returns whether all its lengths match."""
    for i in range(axes.count):
        w = &q.axis[axes.at[i]].window
        w.kind, w.count = FP_FRACTIONAL, array_shape(array)[axes.at[i]]
    return has_counts(q, array)


cdef bint has_counts(const fp_request *q, array) noexcept:
    for axis in range(q.rank):
        if q.axis[axis].window.count != array_shape(array)[axis]:
            return False
    return True


cdef tuple counts_of(const fp_request *q):
    return tuple([q.axis[axis].window.count for axis in range(q.rank)])


cdef int pool_indices(fp_request *q, const Axes *axes, grad_output, indices) except -1:
    """For the gradient of unpooling."""
    if not take_counts(q, axes, indices):
        of = "grad_output on the axes that aren't pooled"
        raise ValueError(f"indices must have the shape of {of}, {counts_of(q)}, got {indices.shape}")
    for i in range(axes.count):
        if not q.axis[axes.at[i]].window.length or not q.axis[axes.at[i]].window.count:
            raise ValueError(
                f"the pooled axes of grad_output {grad_output.shape} and indices {indices.shape} must not be empty"
            )


cdef int pool_fractionally(fp_request *q, const Axes *axes, grad_output) except -1:
    """For the gradient of fractional windows, which aren't known."""
    cdef bint fits = take_counts(q, axes, grad_output)
    for i in range(axes.count):
        w = &q.axis[axes.at[i]].window
        fits = fits and w.count >= 1 and w.count <= pooled(q, axes.at[i]).length
    if not fits:
        raise ValueError(f"grad_output must have a shape that input {shape_of(q)} pools to, got {grad_output.shape}")


cdef int find_windows(fp_request *q, Geometry g, tuple a, tuple inputs) except -1:
    """The request has its kept axes. A gradient's first input has the same rank."""
    cdef Axes axes
    cdef int64_t size
    cdef uint64_t whole = 0
    axes.count = g.count
    for i in range(g.count):
        axes.at[i] = g.first + i
    if g.arguments == SLIDING:
        slide(q, &axes, <object> item(a, 0), a, 0, 0)
    elif g.arguments == ANY_AXES:
        kernel_size = <object> item(a, 1)
        choose_axes(q, &axes, <object> item(a, 0), kernel_size, "kernel_size")
        if <object> item(a, 6) is not None:
            read_borders(q, &axes, <object> item(a, 6))
        if type(kernel_size) is not int:
            kernel_size = with_lengths(q, &axes, kernel_size, &whole)
        slide(q, &axes, kernel_size, a, 1, whole)
    elif g.arguments == AREAS or g.arguments == ADAPTIVE:
        sizes = <object> item(a, Py_SIZE(a) - 1) if a else None
        if g.arguments == AREAS:
            choose_axes(q, &axes, <object> item(a, 0), sizes, "output_size")
        for i in range(axes.count):
            given = entry(sizes, "output_size", i, axes.count) if a else array_shape(inputs[0])[axes.at[i]]
            size = q.axis[axes.at[i]].window.length if given is None else extent(given, "output_size", 0)
            adapt(pooled(q, axes.at[i]), size)
    elif g.arguments == FRACTIONAL:
        fractionate(q, &axes, a[0], a[1], a[2]) if a else pool_fractionally(q, &axes, inputs[0])
    elif g.arguments == UNPOOLING and a:
        check_indices(inputs[1], inputs[0], "input")
        return unpool(q, &axes, a[0], a[1], a[2], a[3])
    elif g.arguments == UNPOOLING:
        pool_indices(q, &axes, inputs[0], inputs[1])
    elif g.arguments == NEIGHBOURS:
        w, size = &q.axis[g.first].window, number(a[0], "size", 1, FP_LIMIT)
        w.before, w.after = max(0, min(size // 2, w.length - 1)), max(0, min((size - 1) // 2, w.length - 1))
        w.kind, w.kernel = FP_REGULAR, w.before + 1 + w.after
    else:
        for axis, window in (<dict> a[0]).items():
            w = &q.axis[<int> axis].window
            w.kind, size, w.count, w.kernel, w.stride, w.dilation, w.before, w.after, border = window
            q.axis[<int> axis].border = border
            assert size == w.length
    if g.backward and not has_counts(q, inputs[0]):
        shape = inputs[0].shape
        raise ValueError(f"grad_output must have the shape of the forward result, {counts_of(q)}, got {shape}")
    if g.backward and g.follows_indices:
        check_indices(inputs[1], inputs[0], "grad_output")


def pooled_axes(tuple shape, axes):
    """Those that `axes` names in a checked shape, from 0 on and in its order."""
    cdef fp_request q
    cdef Axes chosen
    q.rank = len(shape)
    choose_axes(&q, &chosen, axes, None, "axes")
    return [chosen.at[i] for i in range(chosen.count)]


def any_axes_windows(tuple shape, *arguments):
    """For a checked shape."""
    cdef fp_request q
    cdef fp_axis[FP_MAX_AXES] axes
    q.axis = axes
    keep_shape(&q, shape)
    find_windows(&q, Geometry(ANY_AXES, 0, 0, False, False), arguments, ())
    return windows_of(&q)

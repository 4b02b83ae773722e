"""What to write in place of an array that is refused."""

from __future__ import annotations

from typing import Any

FOR_MANY_GROUPS = (
    "num_segments asks for it, which by default is the largest of ids plus 1: list the ids that are wanted instead, "
    "as in groups=np.unique(ids)"
)
_FOR_MASKED = {
    "where": "fill it, as in where=mask.filled(False)",
    "weights": "an element of weight 0 is missing, so write weights=weights.filled(0)",
    "footprint": "fill it, as in footprint=footprint.filled(0)",
    "ids": "a negative id is skipped, so write ids=ids.astype(np.int64).filled(-1)",
    "by": "leave out the samples whose time is masked, or fill it and write where=~by.mask",
    "at": "leave out the masked entries, as in at.compressed()",
    "groups": "leave out the masked entries, as in groups.compressed()",
    "offsets": "leave out the masked entries, as in offsets.compressed()",
    "boxes": "leave out the masked boxes, as in np.ma.compress_rows(boxes)",
}
_FOR_NULLABLE = {
    "where": "write where.to_numpy(bool, na_value=False)",
    "weights": "an element of weight 0 is missing, so write weights.to_numpy(float, na_value=0)",
    "ids": "a negative id is skipped, so write ids.to_numpy(np.int64, na_value=-1)",
}


def for_masked(name: str) -> str:
    return _FOR_MASKED.get(name, "mean_pool and its siblings take one np.ma array, or plain data with where=~mask")


def for_lazy(name: str) -> str:
    return f"compute it first, as in {name}.compute()"


def for_tensor(tensor: Any, name: str) -> str:
    """For one of PyTorch's that NumPy can't view."""
    widened = ".float()" if str(getattr(tensor, "dtype", "")).startswith(("torch.bfloat", "torch.float8")) else ""
    return (
        f"write {name}.detach().cpu(){widened}, which has no gradient. For one, use a function that fastpool.torch "
        "has, such as fastpool.torch.avg_pool2d or fastpool.torch.max_pool2d"
    )


def for_column(value: Any, name: str) -> str:
    """For a table or a column of pandas or polars, whose dtype NumPy has no numbers for."""
    is_pandas = hasattr(value, "isna")
    if name == "ids":
        return _for_ids(value, is_pandas)
    if not is_pandas:
        if name == "where":
            return "write where.fill_null(False)"
        if name == "weights":
            return "an element of weight 0 is missing, so write weights.cast(polars.Float64).fill_null(0)"
        return f"select the numeric columns, and write {name}.cast(polars.Float64), which has NaN for each null"
    return _FOR_NULLABLE.get(
        name,
        f"select the numeric columns, and write {name}.to_numpy(float, na_value=np.nan); nan_policy='omit' skips NaN",
    )


def for_keys(ids: Any, kind: str) -> str | None:
    """For ids that aren't integers, but of that kind of dtype."""
    if is_column(ids):
        return for_column(ids, "ids")
    return "number the groups, as in keys, ids = np.unique(ids, return_inverse=True)" if kind in "mMSU" else None


def _for_ids(ids: Any, is_pandas: bool) -> str:
    dtype = str(getattr(ids, "dtype", "")).lower()
    if dtype == "category":
        return "write ids.cat.codes" if hasattr(ids, "cat") else "write ids.codes"
    if not dtype.startswith(("int", "uint", "float")):
        numbered = "pandas.factorize(ids)[0]" if is_pandas else "(ids.rank('dense').cast(int) - 1).fill_null(-1)"
        return f"number the groups, as in {numbered}"
    return _FOR_NULLABLE["ids"] if is_pandas else "a negative id is skipped, so write ids.cast(int).fill_null(-1)"


def is_column(value: object) -> bool:
    """Whether it is a table or a column of pandas or polars."""
    return hasattr(type(value), "isna") or hasattr(type(value), "fill_null") and hasattr(type(value), "n_unique")

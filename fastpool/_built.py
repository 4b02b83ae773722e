"""Imported first, to say what to do in a checkout whose extension modules are missing."""

from importlib.util import find_spec

if not find_spec(f"{__package__}._core"):
    raise ImportError(
        "this copy of fastpool is a source checkout that hasn't been built. Run `pip install -e .` in it, "
        "or `pip install .` and then start Python in another folder."
    )

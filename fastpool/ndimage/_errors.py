"""The error for a wrong value."""


class ArgumentError(ValueError, RuntimeError):
    """Where fastpool raises a ValueError, SciPy raises that or a RuntimeError. Programs may catch either."""

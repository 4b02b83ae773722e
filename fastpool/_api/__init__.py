"""The public functions: signatures, docstrings, and what each asks of the engine. A file for each family."""

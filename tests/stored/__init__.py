"""Data as users stored it with a release, in a folder for each format version. Those files never change.

v1 was written by commit b975a12, v2 by e19ddab, and v3 by version 0.2.0. ``python -m tests.stored.write FOLDER`` stores
the same things with the fastpool that is installed. Until a folder holds a new operator, its schema is pinned in
`NEWER_SCHEMAS`.
"""

from pathlib import Path

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
NEWER_SCHEMAS = Path(__file__).parent / "newer_schemas.txt"

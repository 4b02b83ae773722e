"""Data as users stored it with a release, in a folder for each format version. Those files never change.

``python -m tests.stored.write FOLDER`` stores the same things with the fastpool that is installed.
"""

from pathlib import Path

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))

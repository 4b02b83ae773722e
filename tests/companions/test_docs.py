"""The Python blocks of the README and the docs run: a page's in order, in one namespace."""

import doctest
import re
from pathlib import Path

import pytest

import fastpool

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]


def test_there_are_examples():
    assert PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    request.addfinalizer(lambda: fastpool.set_num_threads(None))
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(1))
        if block[1].startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(block[1], namespace, page.name, str(page), line)
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            namespace = session.globs
        else:
            exec(compile("\n" * line + block[1], str(page), "exec"), namespace)

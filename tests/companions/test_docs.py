"""The Markdown pages: their snippets run, their links lead somewhere, and their figures are the measured ones."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastpool
from bench.report import PAGES, SAVED_RESULTS, with_tables
from bench.tables import tables
from tests.snippets import blocks, run_python

ROOT = Path(__file__).parents[2]
MARKDOWN = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# These are the checks themselves, or what they install with.
RUN_BY_THE_CHECKS = ("pip install .", "make build", "make demo", "make test", "make test-peers", "make docs", ".ci/run")


def pages_with(*languages):
    pages = [page for page in MARKDOWN if list(blocks(page, *languages))]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pages_with()
def test_every_block_is_in_a_language_that_is_checked(page):
    languages = {language for language, *_ in blocks(page) if not language.startswith("{")}
    assert languages <= {"python", "pycon", "sh", "c", "text"}


def test_no_block_hides_from_these_tests_by_an_indent():
    for page in MARKDOWN:
        prose = re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))
        assert not re.search(r"\n\n {4}|```", prose), page


@pages_with("python", "pycon")
def test_python(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    request.addfinalizer(lambda: fastpool.set_num_threads(None))
    assert run_python(page)


@pages_with("sh")
def test_commands(page):
    for _, code, _ in blocks(page, "sh"):
        for line in code.splitlines():
            words = shlex.split(line, comments=True)
            if " ".join(words) not in RUN_BY_THE_CHECKS:
                assert words[0] == ".venv/bin/python", line
                done = subprocess.run([sys.executable, *words[1:]], cwd=ROOT, capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr


@pages_with("c")
def test_the_new_statistic_compiles(page, tmp_path):
    ((_, code, _),) = blocks(page, "c")
    headers = shutil.copytree(ROOT / "include", tmp_path / "include")
    listed = headers / "engine" / "statistic_list.h"
    listed.write_text(listed.read_text().replace("F(sum)", "F(sum) F(abs_sum)"))
    command = ["cc", "-std=gnu11", "-fsyntax-only", "-Werror", f"-I{headers}", "-xc", "-"]
    done = subprocess.run(command, input=code, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_links_lead_to_files_of_the_repository():
    for page in MARKDOWN:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            path = page.parent / target if target else page
            assert path.exists(), f"{page}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], page


def test_the_tables_of_speed_are_those_of_the_saved_run():
    made = tables(json.loads((ROOT / SAVED_RESULTS).read_text()))
    texts = [page.read_text("utf-8") for pattern in PAGES for page in ROOT.glob(pattern)]
    joined = "".join(texts)
    assert all(joined.count(f"<!-- bench:{name} -->") == joined.count(f"<!-- /bench:{name} -->") > 0 for name in made)
    assert [with_tables(text, made) for text in texts] == texts


def test_the_changelog_starts_with_this_version():
    versions = re.findall(r"(?m)^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert versions[0] == fastpool.__version__

"""Finds the code blocks of Markdown pages, and runs those in Python."""

import doctest
import re


def blocks(page, *languages):
    """Yield each block's language, its code, and the number of lines before that."""
    text = page.read_text("utf-8")
    for block in re.finditer(r"^```(\S*)[^\n]*\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        if not languages or block[1] in languages:
            yield block[1], block[2], text.count("\n", 0, block.start(2))


def run_python(page):
    """Run a page's blocks in order, in one namespace, and return their count. A session must print what it shows."""
    namespace = {"__name__": "__main__"}
    found = list(blocks(page, "python", "pycon"))
    for language, code, line in found:
        if language == "python":
            exec(compile("\n" * line + code, str(page), "exec"), namespace)
            continue
        session = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), line)
        assert not doctest.DocTestRunner().run(session, clear_globs=False).failed, f"{page}:{line}"
        namespace = session.globs
    return len(found)

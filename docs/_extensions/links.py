"""Lets the pages be plain Markdown that also reads well in the repository.

A function's name in backticks links to its page, and a link to the gallery's sources leads to the gallery.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

GALLERY_LINK = re.compile(r"\]\([./]*examples/gallery/(?:(\w+)\.py)?\)")
NAME_OR_CALL = re.compile(r"([\w.]+)(\(.*)?", re.DOTALL)


def point_at_gallery(app: Sphinx, docname: str, source: list[str]) -> None:
    source[0] = GALLERY_LINK.sub(lambda link: f"](/gallery/{link[1] or 'index'}.rst)", source[0])


def is_in_link_or_title(node: nodes.Element) -> bool:
    if isinstance(node, nodes.reference | pending_xref | nodes.title):
        return True
    return node.parent is not None and is_in_link_or_title(node.parent)


def meanings(name: str, docname: str) -> Iterator[str]:
    """On a page that is named after a module, such as libraries/torch, that module's functions come first."""
    yield f"fastpool.{PurePosixPath(docname).name}.{name}"
    yield f"fastpool.{name}"
    yield name


def link_function_names(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    objects = app.env.domains.python_domain.objects
    for literal in list(doctree.findall(nodes.literal)):
        written = NAME_OR_CALL.fullmatch(literal.astext())
        if not written or is_in_link_or_title(literal):
            continue
        target = next((objects[name] for name in meanings(written[1], docname) if name in objects), None)
        if target is None or target.objtype != "function" or target.docname == docname:
            continue
        link = nodes.reference(refuri=app.builder.get_relative_uri(docname, target.docname), internal=True)
        literal.parent.replace(literal, link)
        link.append(literal)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("source-read", point_at_gallery)
    app.connect("doctree-resolved", link_function_names)
    return {"parallel_read_safe": True}

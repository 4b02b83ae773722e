"""Sphinx's settings. `make docs` builds the site into build/site."""

import sys
from pathlib import Path

import fastpool

sys.path.append(str(Path(__file__).parent / "_extensions"))

project = "fastpool"
release = fastpool.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "links",
]
templates_path = ["_templates"]
myst_heading_anchors = 3

# In a docstring, `name` links to the function of that name if there is one.
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries = False
maximum_signature_line_length = 200

copybutton_exclude = ".linenos, .gp, .go"

sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "run_stale_examples": True,  # fastpool may have changed, though an example hasn't
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "inspect_global_variables": False,
    "capture_repr": (),
}

html_theme = "pydata_sphinx_theme"
html_title = f"fastpool {release}"
html_favicon = "pictures/footprint.svg"
html_static_path = ["_static"]
html_css_files = ["fastpool.css"]
html_js_files = ["tables.js"]
html_context = {"default_mode": "auto"}
html_copy_source = False
html_show_copyright = False
html_domain_indices = False
html_use_index = False
html_sidebars: dict[str, list[str]] = {"index": [], "changelog": []}
html_theme_options = {
    "header_links_before_dropdown": 7,
    "navbar_align": "left",
    "secondary_sidebar_items": ["page-toc"],
    "footer_start": [],
    "footer_end": [],
}

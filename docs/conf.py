"""Build from the repository's root: `python -m sphinx --conf-dir docs . docs/_build/html`."""

from importlib import metadata

project = "scsemigcn_scanpy"
release = metadata.version("scsemigcn-scanpy")

# With the root as the source folder, the same relative links work here and on the repository's own pages.
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/generated/*", "tutorials/*.ipynb"]
exclude_patterns = [".*", "docs/_build"]

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
nb_execution_mode = "off"

default_role = "literal"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
# Our Returns sections are prose and lists of slots, not numpydoc's types.
napoleon_custom_sections = ["Returns"]

html_theme = "furo"
html_title = project
html_show_copyright = False

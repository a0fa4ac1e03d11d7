from importlib import import_module
from pkgutil import iter_modules

from sphinx.util.logging import getLogger

import thoughtline

project = "thoughtline"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
exclude_patterns = ["_build"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
autodoc_default_options = {"members": True, "undoc-members": True}


def public_names():
    packages = ["thoughtline"]
    packages += [f"thoughtline.{found.name}" for found in iter_modules(thoughtline.__path__)]
    for package in packages:
        if package not in ("thoughtline.__main__", "thoughtline.cli"):
            module = import_module(package)
            yield from ((module, name) for name in getattr(module, "__all__", ()))


def require_every_name(app, environment):
    for module, name in public_names():
        if f"{module.__name__}.{name}" not in environment.domains["py"].objects:
            getLogger(__name__).warning("The API page lacks %s.%s", module.__name__, name)


def setup(app):
    # Autodoc does not see a name that its package imports only on first use.
    for module, name in public_names():
        setattr(module, name, getattr(module, name))
    app.connect("env-check-consistency", require_every_name)

"""Checking that an operator's own keys name tools that exist."""

from cockpit.catalogue.registry import Catalogue
from cockpit.config.personal import Personal
from cockpit.config.toml_file import Mistake
from cockpit.errors import suggestion


def check_personal(personal: Personal, catalogue: Catalogue) -> None:
    for view, keys in personal.row_keys.items():
        for key, bound in keys.items():
            if catalogue.get(bound.tool) is None:
                cure = suggestion(bound.tool, (tool.name for tool in catalogue))
                raise Mistake(f"row_keys.{view}.{key} names {bound.tool!r}, which is no tool.{cure}")

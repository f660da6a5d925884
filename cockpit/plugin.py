"""The public API for a package that adds tools through the entry-point group `cockpit.tools`.

docs/own-tools.md describes it. No other module is public.
"""

from cockpit.catalogue.arguments import described
from cockpit.catalogue.tool import Call, Preview, Result, tool
from cockpit.errors import CockpitError
from cockpit.records import Risk
from cockpit.targets.host import Host, HostArgs

__all__ = ["Call", "CockpitError", "Host", "HostArgs", "Preview", "Result", "Risk", "described", "tool"]

"""Every domain there is: the folders here, and what installed packages add through the entry points `cockpit.tools`."""

import importlib
import pkgutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from cockpit.config import loader
from cockpit.config.home import Home
from cockpit.config.model import Config, Workspace
from cockpit.config.toml_file import ConfigError
from cockpit.config.workspace_keys import workspace_with
from cockpit.framework.domain import Domain, instances_of
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError

T = TypeVar("T")

_GROUP = "cockpit.tools"
_KINDS_OF_ROWS = ("alert", "incident", "instance-failing")  # from views, which have no source of problems


class Package(NamedTuple):
    """What one entry point adds."""

    origin: str
    values: list[object]

    def declared(self, kind: type[T]) -> list[T]:
        of_domains = [each for domain in instances_of(Domain, self.values) for each in domain.declared(kind)]
        return instances_of(kind, [*self.values, *of_domains])


@contextmanager
def _loading(module: str) -> Iterator[None]:
    """Name the file and line in a domain's folder where its import failed."""
    try:
        yield
    except Exception as error:
        folder = Path(__file__).with_name(module.rpartition(".")[2])
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        places += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
        own = [f"{file}, line {line}" for file, line in places if Path(file).is_relative_to(folder)]
        why = " ".join(f"{type(error).__name__}: {error}".split())  # A client shows only a failed start's last line.
        raise CockpitError(
            ErrorCode.BAD_CONFIG,
            f"The domain {folder.name} cannot be loaded from {own[-1] if own else folder / '__init__.py'}: {why}.",
        ) from error


@cache
def _shipped_domains() -> list[Domain]:
    domains = []
    for each in pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}."):
        if each.ispkg:
            with _loading(each.name):
                domains.append(importlib.import_module(each.name).DOMAIN)
    return domains


@cache
def _values_in(module: str) -> list[object]:
    """A folder is walked once, whatever is looked for in it."""
    with _loading(module):
        return importlib.import_module(module).DOMAIN.declared(object)  # type: ignore[no-any-return]


def declared_by(domain: str, kind: type[T]) -> list[T]:
    """Those of one folder, without importing the others."""
    return instances_of(kind, _values_in(f"{__package__}.{domain}"))


def shipped(kind: type[T]) -> list[T]:
    """The tools or the views that come with Cockpit."""
    return instances_of(kind, (value for domain in _shipped_domains() for value in _values_in(domain.module)))


@cache
def packages() -> tuple[list[Package], list[str]]:
    """Those that can be used, and why each other one cannot. They are loaded once."""
    from importlib.metadata import entry_points

    usable: list[Package] = []
    problems = []
    for point in entry_points(group=_GROUP):
        origin = f"the entry point {point.name} ({point.value})"
        try:
            loaded = point.load()
            values = loaded if isinstance(loaded, list) else [loaded, *vars(loaded).values()]
            _check(package := Package(origin, values), usable)
        except ConfigError as error:
            problems.append(f"Nothing was loaded from {origin}: {error}.")
        except Exception as error:
            problems.append(f"Nothing was loaded from {origin}: {type(error).__name__}: {error}.")
        else:
            usable.append(package)
    return usable, problems


def problem_kinds() -> set[str] | None:
    """Every kind of problem that can be found. None if a package finds problems and does not say of which kinds."""
    from cockpit.framework.problem import ProblemSource
    from cockpit.framework.view import View

    added = packages()[0]
    sources = [*shipped(ProblemSource), *(it for each in added for it in each.declared(ProblemSource))]
    if not all(each.kinds for each in sources) or any(it.problem for each in added for it in each.declared(View)):
        return None
    return {*_KINDS_OF_ROWS, *(kind for each in sources for kind in each.kinds)}


def _check(package: Package, earlier: list[Package]) -> None:
    """A package may add to what is there, and may replace none of it. The gate checks its tools' names."""
    from cockpit.framework.problem import Source
    from cockpit.framework.tool import Tool
    from cockpit.framework.view import BaseView, View

    tools, views = package.declared(Tool), package.declared(View)
    if not tools and not views and not package.declared(Source):
        raise ConfigError("it has no tool and no view")
    _workspace_of(_domains_with([*earlier, package]))
    if not views:
        return
    others = [*shipped(BaseView), *(view for each in earlier for view in each.declared(View))]
    taken = {name for view in others for name in (view.name, *view.aliases)}
    changes = {tool.name: tool.risk.changes for tool in (*tools, *shipped(Tool))}
    for view in views:
        if clashing := taken & (names := {view.name, *view.aliases}):
            raise ConfigError(f"the view name {min(clashing)} is taken. Choose another")
        taken |= names
        if changes.get(view.tool, True):
            raise ConfigError(
                f"the view {view.name} needs a tool that only reads, its own or Cockpit's, not {view.tool}"
            )


def _domains_with(added: list[Package]) -> list[Domain]:
    return instances_of(Domain, [*_shipped_domains(), *(value for package in added for value in package.values)])


def _workspace_of(domains: list[Domain]) -> type[Workspace]:
    grants = [domain.grant for domain in domains if domain.grant]
    return workspace_with([keys for domain in domains for keys in domain.keys], grants)


def all_domains() -> list[Domain]:
    return _domains_with(packages()[0])


@cache
def workspace_type() -> type[Workspace]:
    """A workspace with the keys of every domain."""
    return _workspace_of(all_domains())


def load_config(home: Home) -> Config:
    return loader.load_config(home, workspace_type())

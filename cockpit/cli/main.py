"""Where the `cockpit` command begins. A hook runs before each of an agent's calls, and has no time to import click."""

import sys

_HOOK_OPTIONS = {"--agent": "agent", "--home": "home", "--ssh": "ssh", "--wait": "wait"}
_HOOK_OPTIONS |= dict.fromkeys(("-w", "--workspace"), "workspace")


def main() -> None:
    words = sys.argv[1:]
    options, values = words[2::2], words[3::2]
    if words[:1] == ["hook"] and len(words) % 2 == 0 and words[1].isalpha() and set(options) <= set(_HOOK_OPTIONS):
        from cockpit.agents.hooks.handler import answer

        sys.exit(answer(words[1], **{_HOOK_OPTIONS[key]: value for key, value in zip(options, values, strict=True)}))
    launcher = None
    if words[:1] in ([], ["--view"]):
        from cockpit.cli.head_start import warmed_up

        launcher = warmed_up(words)
    from cockpit.cli.root import run

    run(launcher)


def __getattr__(name: str) -> object:
    """The click group can be imported from here too, and is loaded only then."""
    if name != "cockpit":
        raise AttributeError(name)
    from cockpit.cli.root import cockpit

    return cockpit

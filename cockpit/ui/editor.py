"""Editing an object in the operator's own editor. What changed becomes a patch, which is previewed like any call."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jsonpatch

from cockpit.presentation import outcome
from cockpit.protocol import wire
from cockpit.protocol.records import ToolInfo
from cockpit.redaction import MASK
from cockpit.ui.base import BaseApp
from cockpit.ui.dialogs.calls import run_tool, suspended
from cockpit.util import kube_yaml
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.threads import in_thread

_HEADING = (
    "# Save and quit to see the diff; nothing changes until you confirm it.\n"
    f"# To give the edit up, save an empty file. Leave {MASK} values as they are.\n"
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_drafts: dict[str, tuple[str, Any, str]] = {}  # edits not applied: by UID, the version and object edited, and the text


def _in_editor(name: str, text: str) -> bytes:
    editor = next(filter(None, map(os.environ.get, ("KUBE_EDITOR", "VISUAL", "EDITOR"))), "vi")
    with tempfile.TemporaryDirectory(prefix="cockpit-") as folder:
        (path := Path(folder, f"{name}.yaml")).write_text(text, encoding="utf-8")
        if status := subprocess.call(["sh", "-c", f'{editor} "$1"', "sh", path]):
            raise CockpitError(
                ErrorCode.USAGE, f"{editor} exited with status {status}, so nothing changed. Check $EDITOR."
            )
        return path.read_bytes()


def _read(text: str) -> Any:
    try:
        edited, *others = [each for _, each in kube_yaml.load_all(text) if each is not None] or [None]
    except kube_yaml.InvalidYaml as error:
        raise CockpitError(
            ErrorCode.USAGE, f"That is not valid YAML at {error}. Press e to go on with your edit."
        ) from None
    if others or not isinstance(edited, dict | None):
        raise CockpitError(ErrorCode.USAGE, "That is not one object. Press e to go on with your edit.")
    return edited


def _editable(found: dict[str, Any]) -> dict[str, Any]:
    """Without the last-applied annotation: it repeats the object on one line, so a search and replace would hit it."""
    about = dict(found["metadata"])
    notes = {key: value for key, value in about.pop("annotations", {}).items() if key != _LAST_APPLIED}
    return found | {"metadata": {"annotations": notes} | about if notes else about}


def _with_last_applied(edited: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    applied, about = found["metadata"].get("annotations", {}).get(_LAST_APPLIED), edited.get("metadata")
    if applied is None or not isinstance(about, dict) or not isinstance(notes := about.get("annotations") or {}, dict):
        return edited
    return edited | {"metadata": about | {"annotations": {_LAST_APPLIED: applied} | notes}}


async def _edit(app: BaseApp, tool: ToolInfo, args: dict[str, Any], shown: str | None) -> None:
    record = await app.client.ask(wire.Submit("k8s_get", args))
    if record.error or record.truncated:
        raise CockpitError(ErrorCode.USAGE, outcome(record) if record.error else "It is too large to edit here.")
    before = {key: value for key, value in record.result["object"].items() if key != "status"}
    about = before["metadata"]
    shown = shown or str(about["uid"])  # a problem's row knows its object only by name
    version = str(about.get("generation", about.get("resourceVersion")))
    text = await in_thread(kube_yaml.dump, _editable(before))
    drafted_on, drafted_from, draft = _drafts.get(shown, (version, before, _HEADING + text))
    if drafted_on == version:
        before = drafted_from  # otherwise the patch would revert newer labels and the resourceVersion
    else:
        earlier = "".join(f"# {line}\n" for line in draft.splitlines() if not line.startswith("#"))
        draft = f"{_HEADING}# Someone changed it meanwhile. Your earlier edit is at the end.\n{text}{earlier}"
    with suspended(app):
        saved = await in_thread(_in_editor, args["name"], draft)
    try:
        draft = kube_yaml.decode(saved)
    except UnicodeDecodeError:
        _drafts[shown] = (version, before, saved.decode(errors="replace"))
        raise CockpitError(ErrorCode.USAGE, "That was not saved as UTF-8. Press e to go on with your edit.") from None
    _drafts[shown] = (version, before, draft)
    after = await in_thread(_read, draft)
    if after is None or not (patch := jsonpatch.make_patch(before, _with_last_applied(after, before)).patch):
        del _drafts[shown]
        return app.say("Nothing was changed.")

    def applied() -> None:
        _drafts.pop(shown, None)

    request = wire.Submit(tool.name, args | {"patch": patch, "based_on": version}, shown=shown)
    return run_tool(
        app, tool, [request], f"Edit {args['name']}", applied, "Your edit is kept. Press e to go on with it."
    )


async def edit(app: BaseApp, tool: ToolInfo, args: dict[str, Any], shown: str | None) -> None:
    try:
        await _edit(app, tool, args, shown)
    except CockpitError as error:
        app.say(error.text, "danger")
    finally:
        app.leaving = False

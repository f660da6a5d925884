"""The service's own state, and `doctor`."""

import asyncio
import os
from typing import Any

from cockpit import wire
from cockpit.catalogue.target import Nowhere, Target
from cockpit.config.model import Workspace
from cockpit.errors import CockpitError, Refusal, explained
from cockpit.records import Finding
from cockpit.service.boundary import boundary
from cockpit.service.routing import Exchange, handles
from cockpit.threads import in_thread

_PROBE_SECONDS = 10


@handles
async def get_status(exchange: Exchange, request: wire.GetStatus) -> dict[str, Any]:
    status = exchange.service.status(exchange.requester)
    status["clients"] = [each for each in status["clients"] if each["run"] != exchange.requester.run]
    return status


@handles
async def stop(exchange: Exchange, request: wire.Stop) -> None:
    requester = exchange.requester
    if requester.account.uid not in (0, os.getuid()) or requester.rights.agent:
        raise Refusal(
            "not_permitted",
            "Others share this service, so only its administrator can stop it: `systemctl stop ops-cockpit`. "
            "To hold every agent's changes, run `cockpit freeze`.",
        )
    exchange.service.stopping.set()
    exchange.service.state_changed()


@handles
async def diagnose(exchange: Exchange, request: wire.Diagnose) -> list[Finding]:
    service, requester = exchange.service, exchange.requester
    holding = await in_thread(boundary, service.config.good, service.home, requester)
    if requester.confined:
        return holding
    config_file, problem = service.home.config_file, service.config.problem
    in_use = str(config_file) if await in_thread(config_file.exists) else "none; `cockpit init` writes one"
    findings = [
        Finding("config", "failed" if problem else "ok", problem or in_use),
        Finding("log", "failed" if service.log.problem else "ok", service.log.problem or str(service.log.path)),
        *holding,
    ]
    if service.config.good and (receiver := service.config.good.log.forward):
        unsent = service.forwarder.problem
        findings.append(Finding("forwarding", "failed" if unsent else "ok", unsent or f"to {receiver}"))
    kinds = dict.fromkeys(tool.target for tool in service.gate.catalogue if tool.target is not Nowhere)
    every = service.config.good.workspaces.values() if service.config.good else ()
    workspaces = [each for each in every if requester.rights.may_see(each.name)]
    checks = (_check(exchange, kind, workspace) for workspace in workspaces for kind in kinds)
    findings += [finding for found in await asyncio.gather(*checks) for finding in found]
    mask = service.backends.redactor.text
    return [Finding(mask(each.subject), each.state, mask(each.text), each.workspace) for each in findings]


async def _check(exchange: Exchange, kind: type[Target], workspace: Workspace) -> list[Finding]:
    domains = {tool.domain for tool in exchange.service.gate.catalogue if tool.target is kind}
    if workspace.domains is not None and domains.isdisjoint(workspace.domains):
        return []
    try:
        targets = await in_thread(kind.each, workspace, exchange.requester.environment)
    except CockpitError as error:
        if error.code == "not_configured":
            return []
        # Absent is a fault only where the config asks for it.
        asked = any(getattr(workspace, key) not in (None, (), {}, "auto", ("*",)) for key in kind.scope_keys)
        return [Finding(kind.title, "failed" if asked else "note", error.text, workspace.name)]
    return list(await asyncio.gather(*map(_probe, targets)))


async def _probe(target: Target) -> Finding:
    subject, workspace = f"{target.title} {' '.join(target.explicit.values())}", target.workspace.name
    try:
        answer = await asyncio.wait_for(target.probe(), _PROBE_SECONDS)
        return Finding(subject, "note" if answer.startswith("Warning: ") else "ok", answer, workspace)
    except TimeoutError:
        return Finding(subject, "failed", f"No answer within {_PROBE_SECONDS} s. Check the network.", workspace)
    except Exception as error:
        return Finding(subject, "failed", explained(error).text, workspace)

"""One call on several hosts. Reads run side by side; a change goes one host at a time, to its first failure."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from cockpit.backends.hosts.ssh_pool import Link
from cockpit.catalogue.arguments import invalid
from cockpit.catalogue.tool import Call, Output, Preview, Result, ScopeCheck, Tool
from cockpit.config.model import Workspace
from cockpit.errors import AnswerLost, CockpitError, Offer, Refusal, explained
from cockpit.records import Risk
from cockpit.targets.host_names import reaches
from cockpit.targets.on_hosts import OnHosts
from cockpit.text import counted, some

_USUAL_SECONDS = 30
_AT_ONCE = 64
_ending: set[asyncio.Task[None]] = set()


def fanned(tool: Tool) -> Tool:
    """The same tool, able to take a pattern for `host`. Any other kind of tool comes back as it is."""
    if not issubclass(tool.target, OnHosts):
        return tool

    async def run(call: Call[OnHosts], args: Any) -> Result:
        if not call.target.members:
            return await tool.run(call, args)
        return await (_change if tool.risk.changes else _read)(tool, call, args)

    async def preview(target: OnHosts, args: Any) -> Preview:
        assert tool.preview is not None
        return await (_preview(tool, target, args) if target.members else tool.preview(target, args))

    def one_host(target: OnHosts, args: Any) -> None:
        if target.members and (tool.operators_only or getattr(args, "follow", False)):
            raise invalid(f"{tool.name} can do this on only one host at a time. Name one.")

    def under_another_name(other: Workspace, target: OnHosts, args: Any) -> bool:
        hosts = target.members or [target]
        return tool.risk.changes and any(reaches(other, each.environment, each.route) for each in hosts)

    scope = [ScopeCheck((), one_host, under_another_name), *map(_on_each, tool.scope)]
    return replace(tool, run=run, preview=tool.preview and preview, scope=scope)


def _on_each(scope: ScopeCheck) -> ScopeCheck:
    def check(target: OnHosts, args: Any) -> None:
        for each in target.members or [target]:
            scope.check(each, args)

    def names(other: Workspace, target: OnHosts, args: Any) -> bool:
        return any(scope.names(other, each, args) for each in target.members or [target])

    return ScopeCheck(scope.keys, check, names)


class _OnOne:
    """The call, as one host's share of it sees it."""

    def __init__(self, call: Call[OnHosts], target: OnHosts, pinned: Any) -> None:
        self.target = target
        self.pinned = pinned
        self._call = call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)

    def progress(self, text: str) -> None:
        self._call.progress(f"{self.target.name}: {text}")

    def offer(self, *offers: Offer) -> None:
        """One host's next step is no step for all."""


def _sent_to(host: str, offers: Sequence[Offer]) -> list[Offer]:
    return [Offer(label=each["label"], tool=each["tool"], args=each["args"] | {"host": host}) for each in offers]


def _on_host(host: OnHosts, error: Exception) -> CockpitError:
    failure = explained(error)
    kind = Refusal if isinstance(failure, Refusal) else CockpitError
    return kind(failure.code, f"{host.name}: {failure.text}", _sent_to(host.name, failure.offers))


async def _preview(tool: Tool, target: OnHosts, args: Any) -> Preview:
    assert tool.preview is not None
    made = await asyncio.gather(*(tool.preview(each, args) for each in target.members), return_exceptions=True)
    previews: dict[str, Preview] = {}
    for host, each in zip(target.members, made, strict=True):
        if isinstance(each, BaseException):
            raise _on_host(host, each) if isinstance(each, Exception) else each
        previews[host.name] = each
    hosts, first = counted(len(previews), "host"), next(iter(previews.values()))

    def grouped(texts_of: Callable[[Preview], list[str]]) -> list[tuple[str, str]]:
        """Each text once, with the hosts that it is true of."""
        holders: dict[str, list[str]] = {}
        for name, each in previews.items():
            for text in filter(None, texts_of(each)):
                holders.setdefault(text, []).append(name)
        return [("all" if len(names) == len(previews) else some(names, 5), text) for text, names in holders.items()]

    def shown(each: Preview) -> str:
        return "; ".join([each.summary, *(f"{label}: {text}" for label, text in each.facts.items())])

    lines = [f"{name}: {shown(each)}" for name, each in previews.items()]
    lines += [f"On {names}:\n{diff.rstrip()}" for names, diff in grouped(lambda each: [each.diff])]
    alike = all(each.inverse == first.inverse for each in previews.values())
    return Preview(
        summary=f"On {hosts}, one at a time, stopping at the first failure: {first.summary}",
        command=first.command,
        identity=None,
        basis=repr([(name, each.identity, each.basis) for name, each in previews.items()]),
        name=hosts,
        facts={"Hosts": some(list(previews), 50)},
        warnings=[f"On {names}: {text}" for names, text in grouped(lambda each: each.warnings)],
        diff="\n".join(lines),
        inverse=_sent_to(",".join(previews), [first.inverse])[0] if alike and first.inverse else None,
        risk=reduce(Risk.raised_to, (each.risk for each in previews.values()), tool.risk),
        pinned=previews,
    )


def _succeeded(result: Result) -> dict[str, Any]:
    if not isinstance(result, Output):
        return {"status": "ok", "result": result}
    cut = {"cut": "Ask this host alone for the rest."} if result.cut else {}
    # A command's exit status is only a result on one host, but it must not be rolled out to the next.
    status = "failed" if result.data.get("exit_code") else "partial" if result.partial else "ok"
    return {"status": status, "result": result.data | cut}


def _failed(error: CockpitError) -> dict[str, Any]:
    return {"status": "failed", "error": {"code": error.code, "text": error.text}}


def _gathered(outcomes: dict[str, dict[str, Any]]) -> Output:
    troubled = [name for name, each in outcomes.items() if each["status"] != "ok"]
    data = ({"not_ok": troubled} if troubled else {}) | {"hosts": outcomes}
    return Output(data, lambda _: "Ask fewer hosts at a time.", partial=bool(troubled))


async def _read(tool: Tool, call: Call[OnHosts], args: Any) -> Output:
    hosts, room = call.target.members, asyncio.Semaphore(_AT_ONCE)
    seconds = 0.95 * getattr(args, "timeout", _USUAL_SECONDS)
    give_up, outcomes, offers = time.monotonic() + seconds, {}, []

    async def ask(host: OnHosts) -> None:
        try:
            async with room:
                outcomes[host.name] = _succeeded(await tool.run(_OnOne(call, host, None), args))
        except Exception as error:
            outcomes.setdefault(host.name, _failed(failure := explained(error)))
            offers.extend(_sent_to(host.name, failure.offers))
        call.progress(f"{len(outcomes)} of {len(hosts)} hosts have answered")

    def lagging(host: OnHosts, *, outnumbered: bool = True) -> bool:
        """Silence is given less time the surer it is to mean that the host is down."""
        link = host.route and Link.of(host.route, host.environment)
        return bool(link and link.silent_for > (0.3 if link.failed_last else 1 if outnumbered else 3))

    asking = {asyncio.create_task(ask(host)): host for host in hosts}
    try:
        while (waiting := [task for task in asking if not task.done()]) and time.monotonic() < give_up:
            answered = sum(each["status"] != "failed" for each in outcomes.values())
            if answered and all(lagging(asking[task], outnumbered=answered > 3 * len(waiting)) for task in waiting):
                break
            await asyncio.wait(waiting, timeout=0.05)
        for host in (asking[task] for task in waiting):
            late = CockpitError("timeout", f"There was no answer within {seconds:.3g} s.")
            still = CockpitError("unreachable", "It has not connected yet. Cockpit keeps trying: ask again.")
            outcomes.setdefault(host.name, _failed(still if lagging(host) else late))
    finally:
        for task in asking:
            task.cancel()
            _ending.add(task)  # ending what they started need not hold up the answer
            task.add_done_callback(_ending.discard)
    if all("error" in each for each in outcomes.values()):
        errors = {name: each["error"] for name, each in outcomes.items()}
        texts = " ".join(f"{name}: {error['text']}" for name, error in list(errors.items())[:5])
        raise CockpitError(next(iter(errors.values()))["code"], f"It failed on every host. {texts}", offers[:3])
    call.offer(*offers[:3])
    return _gathered({host.name: outcomes[host.name] for host in hosts})


async def _change(tool: Tool, call: Call[OnHosts], args: Any) -> Output:
    hosts = call.target.members
    outcomes: dict[str, dict[str, Any]] = {host.name: {"status": "not_run"} for host in hosts}
    for number, host in enumerate(hosts):
        call.progress(f"{host.name} ({number + 1} of {len(hosts)})")
        done, left = ([each.name for each in part] for part in (hosts[:number], hosts[number + 1 :]))
        standing = f"Done on: {some(done, 50) or 'none'}. Not run on: {some(left, 50) or 'none'}."
        try:
            pinned = await _still_as_shown(tool, host, args, call.pinned, first=not number)
            outcomes[host.name] = _succeeded(await tool.run(_OnOne(call, host, pinned), args))
        except asyncio.CancelledError:
            raise AnswerLost(f"It was stopped while on {host.name}. {standing}") from None
        except Exception as error:
            failure = _on_host(host, error)
            if failure.code in ("answer_lost", "internal"):
                raise AnswerLost(f"{failure.text} {standing}") from error
            if not number or failure.code == "deadline":
                raise CockpitError(failure.code, f"{failure.text} {standing}", failure.offers) from None
            outcomes[host.name] = _failed(explained(error))
            call.offer(*failure.offers)
        if outcomes[host.name]["status"] != "ok":
            break
    return _gathered(outcomes)


async def _still_as_shown(
    tool: Tool, host: OnHosts, args: Any, previews: dict[str, Preview] | None, *, first: bool
) -> Any:
    """A later host's turn may come minutes after the gate's own check."""
    if previews is None or tool.preview is None:
        return None
    shown = previews[host.name]
    now = shown if first else await tool.preview(host, args)
    if (now.identity, now.basis, now.risk) != (shown.identity, shown.basis, shown.risk):
        raise CockpitError("changed_since_preview", "It has changed since preview, so nothing was done there.")
    return now.pinned

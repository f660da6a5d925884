"""Filtering a log by entries rather than by lines, with lines of context."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from cockpit.ui.widgets.log_lines import uncoloured
from cockpit.ui.widgets.row_filter import matcher

GAP = "--"  # between two stretches of context, as in grep
_JUDGED = 300  # characters at the start of a line
_MOST_UNSHOWN = 1000  # lines of one entry that are kept in case a later one matches
_MOST_WRITERS = 1000

# What Cockpit, an engine or the journal puts before a program's own text: the time, and who wrote it.
_PREFIX = re.compile(
    r"(?:\d{4}-\d\d-\d\dT\S+ )?((?:\[[^\]\s]+\] )*)(?:\w{3} [ \d]\d \d\d:\d\d:\d\d )?([\w.@()-]+\[\d+\]: )?"
)
_PADDED_LEVEL = re.compile(r" +(?:INFO|WARN|DEBUG|ERROR|TRACE)\b")
_CONTINUES = re.compile(
    r"""
    \s | $ | [\])}]+[,;]?$                                                        # indented, blank, or closing
    | (?:Caused\ by|Suppressed): | at\ \S+\( | \.\.\.\ \d+\                       # Java
    | (?:[\w$]++\.)++[\w$]*(?:Exception|Error|Throwable)(?::|$)
    | Traceback\ \(most | During\ handling\ of | The\ above\ exception            # Python
    | \[(?:SQL|parameters): | \(Background\ on
    | goroutine\ \d+\ | \[signal\ | created\ by\ | exit\ status\ \d               # Go
    | (?:panic|[\w/-]++\.[^\s(]*+)\(.*\)$
    | Node\.js\ v\d
    | (?:FROM|WHERE|AND|OR|ON|SET|VALUES|HAVING|LIMIT|OFFSET|UNION|RETURNING|JOIN  # SQL
         |LEFT|RIGHT|INNER|(?:GROUP|ORDER)\ BY|FOR\ UPDATE|LINE\ \d+:)(?:\s|$)
    """,
    re.VERBOSE,
)
_POSTGRES_DETAIL = re.compile(r"\b(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY):  ")
_THROWN = re.compile(r"\w*Error\b")  # Node puts a blank line between the source's line and the error


@dataclass(slots=True)
class _Line:
    number: int
    text: str
    shown: bool = False


@dataclass(slots=True)
class _Entry:
    """A message with the lines that continue it, such as a stack trace."""

    before: tuple[_Line, ...]  # its context
    unshown: list[_Line] = field(default_factory=list)
    matched: bool = False
    in_traceback: bool = False  # Python names the exception last, and does not indent that line
    after_blank: bool = False

    def takes(self, text: str) -> bool:
        if _PADDED_LEVEL.match(text):
            return False
        if ":  " in text and _POSTGRES_DETAIL.search(text):
            return True
        return bool(self.in_traceback or _CONTINUES.match(text) or (self.after_blank and _THROWN.match(text)))


class LogFilter:
    """Takes lines as they come, and gives those to show. Each writer of a merged log continues its own last entry."""

    def __init__(self, query: str, context: int, *, by_entry: bool) -> None:
        self._accepts, self._inverts = matcher(query, lowered=True), query.startswith("!") and len(query) > 1
        self._context, self._by_entry = context, by_entry
        self._open: dict[str, _Entry] = {}
        self._recent: deque[_Line] = deque(maxlen=context)
        self._numbers = count()
        self._owed = 0  # lines of context after the last match
        self._last_shown: int | None = None

    def passed(self, texts: Iterable[str]) -> list[str]:
        shown: list[str] = []
        for text in texts:
            line = _Line(next(self._numbers), text)
            entry, is_first = self._entry_of(text) if self._by_entry else (_Entry(tuple(self._recent)), True)
            if self._inverts:  # an entry whose first line is hidden goes with it
                wanted = bool(self._accepts(text.lower())) and (is_first or entry.matched)
                entry.matched |= wanted
            else:
                wanted = entry.matched = entry.matched or bool(self._accepts(text.lower()))
            if wanted:
                shown += self._show([*entry.before, *entry.unshown, line])
                entry.unshown.clear()
                self._owed = self._context
            elif self._owed:
                shown += self._show([line])
                self._owed -= 1
            elif not self._inverts and len(entry.unshown) < _MOST_UNSHOWN:
                entry.unshown.append(line)
            self._recent.append(line)
        return shown

    def _show(self, lines: list[_Line]) -> list[str]:
        texts: list[str] = []
        for line in (each for each in lines if not each.shown):
            if self._context and not texts and self._last_shown is not None and line.number > self._last_shown + 1:
                texts.append(GAP)
            line.shown, self._last_shown = True, max(line.number, self._last_shown or 0)
            texts.append(line.text)
        return texts

    def _entry_of(self, line: str) -> tuple[_Entry, bool]:
        """The line's entry, and whether the line begins it."""
        start = uncoloured(line[:_JUDGED]) if "\x1b" in line else line[:_JUDGED]
        prefix = _PREFIX.match(start)
        assert prefix is not None
        writer, text = prefix[1] + (prefix[2] or ""), start[prefix.end() :]
        entry = self._open.get(writer)
        if is_first := entry is None or not entry.takes(text):
            if len(self._open) > _MOST_WRITERS:
                self._open.clear()
            entry = self._open[writer] = _Entry(tuple(self._recent))
            # `[web] [INFO] ` is continued by `[web] `, since a program's own brackets look like a writer's name.
            while writer:
                writer = writer[: writer.rfind(" ", 0, -1) + 1]
                self._open[writer] = entry
        assert entry is not None
        entry.in_traceback = text.startswith("Traceback (most") or (entry.in_traceback and text[:1].isspace())
        entry.after_blank = not text.strip()
        return entry, is_first

"""A theme as styles. Widgets ask for a role, never for a colour.

Widgets take `Text` from here and never a plain string, so outside text is not read as markup and its control
characters are spelled out.
"""

from msgspec.structs import asdict, replace
from rich.style import Style
from rich.text import Text
from textual.theme import Theme

from cockpit.config.themes import ThemeFile
from cockpit.protocol.records import Risk
from cockpit.util.text import visible

# Words that carry their own colour wherever they stand alone in a cell.
WORD_ROLES = {
    **dict.fromkeys(("read", "ok", "allowed"), "good"),
    **dict.fromkeys(("write", "pending", "running", "partial", "asks"), "warning"),
    **dict.fromkeys(("destructive", "irreversible!", "failed", "unknown", "refused", "rejected", "denied"), "danger"),
    "went bad": "danger",
    **dict.fromkeys(("expired", "withdrawn", "cancelled", "previewed", "unavailable"), "muted"),
}


def risk_word(risk: Risk | None) -> str:
    return f"{risk}!" if risk is Risk.IRREVERSIBLE else str(risk or "")


def diff_role(line: str) -> str:
    heads = line.startswith(("@@", "--- ", "+++ "))
    return "accent" if heads else {"+": "good", "-": "danger", "~": "warning"}.get(line[:1], "muted")


def with_grey_backgrounds(theme: ThemeFile) -> ThemeFile:
    """256 colours hold fine greys but no faint tints, which would come out navy or teal."""
    greys = {}
    for role in ("background", "surface", "selection", "border"):
        if (colour := getattr(theme.colours, role)).startswith("#"):
            greys[role] = "#" + f"{sum(bytes.fromhex(colour[1:])) // 3:02x}" * 3
    return replace(theme, colours=replace(theme.colours, **greys))


class Styler:
    def __init__(self, name: str, theme: ThemeFile) -> None:
        self.name = name
        self._theme = theme
        self._ansi = theme.colours.background.startswith("ansi_")
        colours = {role: colour.removeprefix("ansi_") for role, colour in asdict(theme.colours).items()}
        self._styles = {role: Style(color=colour) for role, colour in colours.items()}
        if colours["muted"] == colours["text"]:
            self._styles["muted"] += Style(dim=True)
        self._bold = {role: style + Style(bold=True) for role, style in self._styles.items()}
        has_tint = colours["selection"] != colours["background"]
        self.selected = Style(bgcolor=colours["selection"], bold=True) if has_tint else Style(reverse=True, bold=True)

    def __getitem__(self, role: str) -> Style:
        return self._styles[role]

    def bold(self, role: str) -> Style:
        return self._bold[role]

    def text(self, text: str, role: str = "text", *, bold: bool = False) -> Text:
        """The way for outside text to reach a widget: never markup, and with its controls made visible."""
        return Text.assemble((visible(text), self.bold(role) if bold else self[role]))

    def badge(self, text: str, role: str) -> Text:
        return Text.assemble((f" {visible(text)} ", self[role] + Style(reverse=True, bold=True)))

    def risk_badge(self, risk: Risk) -> Text:
        return self.badge(risk_word(risk), WORD_ROLES[risk_word(risk)])

    def textual_theme(self) -> Theme:
        colours = self._theme.colours
        variables = {
            "edge": colours.border,
            "muted": colours.muted,
            "scrollbar": colours.muted if not self._ansi else colours.accent,
            "scrollbar-background": colours.background,
            "input-cursor-text-style": "reverse",
            "input-cursor-background": colours.surface,
            "input-cursor-foreground": colours.text,
            "ansi-background": "ansi_black",
            "ansi-foreground": "ansi_white",
        }
        return Theme(
            name=f"cockpit-{hash(self._theme):x}",  # so that an edited file counts as another theme
            primary=colours.accent,
            accent=colours.accent,
            secondary=colours.agent,
            warning=colours.warning,
            error=colours.danger,
            success=colours.good,
            foreground=colours.text,
            background=colours.background,
            surface=colours.surface,
            panel=colours.surface,
            dark=self._theme.dark,
            ansi=self._ansi,
            variables=variables,
        )

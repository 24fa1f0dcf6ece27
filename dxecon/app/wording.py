"""The package's messages in the page's words: with no command to type, and short."""

import re
from dataclasses import dataclass

from dxecon.app.draft import MODEL
from dxecon.display import sentence_case
from dxecon.spec.places import Keys

_PLACE = re.compile(
    rf"(?<![\w/-]){re.escape(MODEL)}(?:, line (\d+))?(?: \(((?:[^()]|\([^()]*\))*)\))?: "
)
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`])")
_COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]|`dxecon \w|\bin Python\b")
_KEYS = "draws|seed|model|method|positive|reference|diseased|exclude|test|where"
# Advice on options that are keys of the model file too, which the page can edit.
_REWORDED = {
    r"name its heading, as in `--column (\w+)=HEADING` \([^)]*\)": r"change its heading to \1",
    r"as in `--[^`]*` \(in a model file, (`[^`]+`)\)": r"under \1 in the model file",
    r"(?:`--[^`]*`|--[\w-]+) \(in a model file, (`[^`]+`)\)": r"\1 in the model file",
    r"`--test`, or `test` in Python or a model file": "`test` in the model file",
    r"(`\w+`) or --[\w-]+": r"\1 in the model file",
    rf"`--({_KEYS}) (\w+)`": r"`\1: \2` in the model file",
    r"--draws (\d+)": r"`draws: \1` in the model file",
    rf"with --({_KEYS})(?![\w-])": r"with `\1` in the model file",
}
LONGEST_REASON = 220


@dataclass(frozen=True)
class Problem:
    """Why a model cannot be run, and where."""

    text: str
    line: int = 0
    path: str = ""  # its keys, joined by full stops

    def is_at(self, keys: Keys) -> bool:
        own = ".".join(key for key in keys if isinstance(key, str))
        return bool(own) and f"{self.path}.".startswith(f"{own}.")


def problem_of(error: Exception) -> Problem:
    place = _PLACE.search(str(error))
    return Problem(
        plainly(error), int(place[1] or 0) if place else 0, place[2] or "" if place else ""
    )


def plainly(message: object) -> str:
    """Without its place in the model file, or any sentence about the command line."""
    text = _PLACE.sub("", str(message))
    for option, key in _REWORDED.items():
        text = re.sub(option, key, text)
    first, *rest = _SENTENCE_END.split(text)
    text = " ".join([first, *(sentence for sentence in rest if not _COMMAND_LINE.search(sentence))])
    # The package writes on after a place, and so starts in lower case, as a name may too.
    return (
        sentence_case(text)
        if re.match(r"(a|an|the|this|there|in|no|give|expected|unknown) ", text)
        else text
    )


def briefly(message: object) -> str:
    """Its cause alone, for the narrow space beside a slider."""
    cause = _SENTENCE_END.split(plainly(message).partition("\n")[0])[0].replace("`", "")
    return cause if len(cause) <= LONGEST_REASON else cause[: LONGEST_REASON - 1] + "…"

"""YAML splits at every comma inside {} and []. These are the mistakes that follow, with cures."""

import re

from dxecon.spec.places import Keys

_THOUSANDS = re.compile(r"(?<![\w.,])[1-9][0-9]{0,2}(,[0-9]{3})+(?![0-9])")
_DECIMAL = re.compile(r"(?<![\w.,])([0-9]+),([0-9]+)(?![\w.]|,[0-9])")
_CALL = re.compile(r"(?<=[:\[,] )[^:{}\[\],\"']*\(")
_PLANNED = re.compile(r"(^|\.)budget\.(people|current|proposed)\.")


def comma_mistake(line: str, start: int, end: int, keys: Keys) -> str | None:
    """What is wrong with the unquoted text at these columns, and the line as it should be."""
    text, rest = line[start:end], line[end:]
    if not rest.lstrip().startswith(","):
        return None
    other = ""
    if text.count("(") > text.count(")"):
        cause, mended = (
            "A formula or distribution there needs quotation marks",
            _quoted(line, start),
        )
    elif re.search(r"(?<![\w.])[0-9]+$", text) and re.match(r",[0-9]", rest):
        in_list = isinstance(keys[-1], int)
        if in_list and not _is_doubtful(line, end, keys):
            return None
        cause = "A number there takes a decimal point and no separator of thousands"
        cause += ", and two numbers take a space after their comma" if in_list else ""
        mended = _DECIMAL.sub(r"\1.\2", _THOUSANDS.sub(lambda m: m[0].replace(",", ""), line))
        if not in_list and (decimal := _DECIMAL.sub(r"\1.\2", line)) not in (mended, line):
            other = f"\nor, if the comma is a decimal one:\n    {decimal.strip()}"
    else:
        return None
    return f"YAML splits at commas inside {{}} and []. {cause}. Write:\n    {mended.strip()}{other}"


def _is_doubtful(line: str, end: int, keys: Keys) -> bool:
    """Whether a list such as [20,000] could mean fewer numbers than YAML sees in it."""
    items = line[line.rfind("[", 0, end) + 1 :].partition("]")[0]
    is_money = any(str(key).startswith("wtp") for key in keys) and _THOUSANDS.search(items)
    is_planned = _PLANNED.search(".".join(map(str, keys))) and (
        _THOUSANDS.search(items) or re.fullmatch(r"0,[0-9]+(,0,[0-9]+)*", items)
    )
    return bool(re.match(r",0[0-9]", line[end:]) or ", " in items or is_money or is_planned)


def _quoted(line: str, start: int) -> str:
    """The line with quotation marks around this value, and any later one that has the fault."""
    done = ""
    while True:
        depth, end = 0, start
        while end < len(line) and line[end] not in "}]" and (depth > 0 or line[end] != ","):
            depth += {"(": 1, ")": -1}.get(line[end], 0)
            end += 1
        value = line[start:end].rstrip()
        done += line[:start] + (f'"{value}"' if "," in value else value)
        line = line[start + len(value) :]
        if not (later := _CALL.search(line)):
            return done + line
        start = later.start()

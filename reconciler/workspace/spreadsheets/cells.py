"""Parses a cell as the value of an entry field. Each function raises ValueError for an invalid cell."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from reconciler.model.content import NEGATIVE, POSITIVE, Value, canonicalize_value, format_value, is_number
from reconciler.model.metadata import decode_json_or_keep
from reconciler.model.rubric import Criterion
from reconciler.workspace.spreadsheets.literals import parse_items, parse_literal
from reconciler.workspace.spreadsheets.numbers import convert_percentage, parse_number_candidates
from reconciler.workspace.spreadsheets.workbook_cells import FormattedCell, InvalidCell
from reconciler.workspace.spreadsheets.workbooks import SIGNIFICANT_DIGITS
from reconciler.workspace.yaml.scalars import PlainScalar

_SENTIMENTS = {
    **dict.fromkeys(("positive", "pass", "passed", "yes", "y", "true", "good", "up", "thumbsup"), POSITIVE),
    **dict.fromkeys(("1", "+1", "👍", "✅", "✓", "✔"), POSITIVE),
    **dict.fromkeys(
        ("negative", "fail", "failed", "no", "n", "false", "bad", "down", "thumbsdown"), NEGATIVE
    ),
    **dict.fromkeys(("0", "-1", "👎", "❌", "✗", "✘"), NEGATIVE),
}
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_IGNORED_CHARACTERS = re.compile("[\\s_:.!\ufe0f\U0001f3fb-\U0001f3ff]|(?<=[a-z])-")  # with skin tones
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_INTEGRAL_FLOAT = re.compile(r"([-+]?\d+)[.,]0+")  # a data frame stores integers as floats beside a NaN
_FORMULA_ERROR = re.compile(
    r"#(?:NAME\?|N/A|NV|GETTING_DATA|DIV/0!|(?:VALUE|REF|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY"
    r"|UNKNOWN|PYTHON|ERROR|WERT|BEZUG|ZAHL|VALEUR)!)|Err:5\d\d"
)
_UNQUOTED_LIST = re.compile(r"""\[([^][{}'"]*)\]|\{([^][{}'":]*)\}""")  # as Spark and PostgreSQL write it
_QUOTED_LIST_START = re.compile(r"""[\[{(]\s*[\[{'"]|\{.*"|array\(|\[np\.""")
_UNCONSTRAINED_CRITERION = Criterion()


def get_cell_text(cell: Any) -> str:
    """Return the text that `cell` displays."""
    if isinstance(cell, InvalidCell):
        raise ValueError(cell.reason)
    if isinstance(cell, dict | list):
        raise ValueError("expected a string, but the cell contains a JSON object or array")
    text = str(cell).strip() if isinstance(cell, str | FormattedCell) else format_value(cell)
    if _FORMULA_ERROR.fullmatch(text):
        raise ValueError(f"the cell contains the formula error {text}: fix it, or format it as text")
    return text


def parse_comment(cell: Any, *, has_encoded_lists: bool) -> str:
    """Return the text of `cell`, with one line per item of a list.

    A string is parsed as a list only if `has_encoded_lists`, because a comment can quote a list.
    """
    items = parse_items(cell) if has_encoded_lists or not isinstance(cell, str) else None
    if items is None or not all(isinstance(item, str) for item in items):
        return get_cell_text(cell)
    return "\n".join(map(get_cell_text, items))


def parse_reviewer(cell: Any, *, is_typed: bool) -> str:
    return get_cell_text(cell) if is_typed else _strip_zero_fraction(get_cell_text(cell))


def parse_id(cell: Any, *, is_typed: bool) -> str:
    value = _get_stored_value(cell)
    is_rounded = is_number(value) and abs(value) >= 10**SIGNIFICANT_DIGITS and not is_typed
    text = get_cell_text(cell)
    is_json_string = is_typed and isinstance(cell, str)
    if is_rounded or (_SCIENTIFIC_NOTATION.fullmatch(text) and not is_json_string):
        displayed = f"{value:.2E}" if is_rounded else text
        raise ValueError(
            f"a spreadsheet has turned this id into the number {displayed}, and lost digits: "
            "format the column as text, and paste the id again"
        )
    return text


def parse_sentiment(cell: Any) -> str:
    text = _strip_zero_fraction(get_cell_text(_get_stored_value(_get_single_item(cell))))
    word = unicodedata.normalize("NFKC", text).casefold()
    sentiment = _SENTIMENTS.get(word if re.search(r"[.:]\d", word) else _IGNORED_CHARACTERS.sub("", word))
    if sentiment is None:
        raise ValueError(
            f"`{text[:80]}` is not a sentiment: use positive or negative, pass or fail, yes or no"
        )
    return sentiment


def parse_categories(cell: Any, known_categories: Mapping[str, Any] | None) -> list[str]:
    """Parse a list, or names delimited by `;`, `,` or line breaks, which `known_categories` can contain."""
    known_categories = known_categories or {}
    if isinstance(cell, str) and cell.strip() in known_categories:
        return [cell.strip()]
    if (items := parse_items(cell)) is not None:
        return list(filter(None, map(get_cell_text, items)))
    text = get_cell_text(cell)
    if match := _UNQUOTED_LIST.fullmatch(text):
        text = match[1] or match[2] or ""
    elif _QUOTED_LIST_START.match(text):
        raise ValueError(f'`{text[:80]}` is not a valid list of names: write it as ["a", "b"] or as a; b')
    # A web form joins the selected names with commas, even if a name contains one.
    known_names = "".join(f"{re.escape(name)}|" for name in sorted(known_categories, key=len, reverse=True))
    names = re.findall(rf"\s*+({known_names}[^\n;,]++)[^\S\n]*+(?:[\n;,]|\Z)", text)
    return [name.strip() for name in names]


def parse_boolean(cell: Any) -> bool:
    text = _strip_zero_fraction(get_cell_text(_get_stored_value(cell)))
    if text.casefold() not in _BOOLEANS:
        raise ValueError(f"`{text[:80]}` is not true or false: if the column has another purpose, rename it")
    return _BOOLEANS[text.casefold()]


def parse_object(cell: Any, field_name: str) -> dict[str, Any]:
    value = cell if isinstance(cell, dict) else parse_literal(get_cell_text(cell))
    if not isinstance(value, dict):
        raise ValueError(f'{field_name} must be a JSON object such as {{"ticket": "QA-12"}}')
    return value


def parse_metadata(cell: Any) -> dict[str, Any]:
    return parse_object(cell, "metadata")


def parse_expected(cell: Any, *, is_typed: bool) -> Any:
    """Return a JSON object or list, or else a string. A number is a string, so that CSV and XLSX agree."""
    if is_typed and not isinstance(cell, InvalidCell):
        return cell
    text = get_cell_text(cell)
    return decode_json_or_keep(text) if text.startswith(("{", "[")) else text


def parse_value(cell: Any, criterion: Criterion | None, *, is_typed: bool = False) -> Value:
    """Return the interpretation of `cell` that `criterion` allows, or else the likeliest one."""
    criterion = criterion or _UNCONSTRAINED_CRITERION
    choices = (*(criterion.values or ()), *criterion.not_applicable)
    if isinstance(cell, str | FormattedCell) and str(cell).strip() in choices and not is_typed:
        return str(cell).strip()
    item = cell if is_typed and isinstance(cell, str) else _get_single_item(cell)
    stored_value = _get_stored_value(item)
    if is_number(stored_value) and isinstance(item, FormattedCell) and str(item).endswith("%"):
        return convert_percentage(Decimal(str(stored_value)), criterion)
    text = get_cell_text(stored_value)
    if is_typed:
        value: Value = item
        return value
    if text in choices:
        return text
    candidates = _parse_candidates(text, criterion)
    word = _strip_zero_fraction(text).casefold()
    candidates += [choice for choice in choices if isinstance(choice, str) and choice.casefold() == word]
    if word in _BOOLEANS:
        candidates.append(_BOOLEANS[word])
    return next(filter(criterion.is_allowed_value, candidates), candidates[0])


def _parse_candidates(text: str, criterion: Criterion) -> list[Value]:
    """Return the values that `text` can denote. Raise ValueError if `criterion` allows two numbers."""
    numbers = parse_number_candidates(text, criterion)
    if len(numbers) > 1 and all(map(criterion.is_allowed_value, numbers)):
        raise ValueError(f"`{text}` could be {numbers[0]} or {numbers[1]}: use one of those spellings")
    if numbers:
        return list(numbers)
    with suppress(ValueError):
        if (value := PlainScalar(text).resolve_value()) is not None:
            return [canonicalize_value(value)]
    return [text]


def _get_single_item(cell: Any) -> Any:
    """Return the only item of a list, the value of a NumPy scalar, or else `cell`."""
    items = parse_items(cell)
    if items is None:
        return parse_literal(cell.strip()) if isinstance(cell, str) and cell.startswith("np.") else cell
    if len(items) != 1:
        raise ValueError(
            f"expected one value, but the list has {len(items)}: if it has one per reviewer, "
            "pass --map reviewer=COLUMN for the list of reviewers"
        )
    return items[0]


def _get_stored_value(cell: Any) -> Any:
    """Return the value of `cell` without its number format. Raise ValueError for a date or time."""
    if not isinstance(cell, FormattedCell):
        return cell
    if not isinstance(cell.value, int | float):
        raise ValueError(f"the cell is stored as a date or time ({cell}): format the column as text")
    return cell.value


def _strip_zero_fraction(text: str) -> str:
    """Return `1` for `1.0`. Keep `1,000`, which can be one thousand."""
    match = _INTEGRAL_FLOAT.fullmatch(text)
    return match[1] if match and not text.endswith(",000") else text

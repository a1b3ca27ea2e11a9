"""What one cell of text stands for: a number, a missing value, a date or a word."""

import re
import unicodedata

# Marks that mean "no value" in any column, and further ones that could also be the label of a category.
BLANK_MARKS = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "#n/a", "#na"})
_MISSING_MARKS = BLANK_MARKS | {"none", "nil", "missing", "unknown", "nd", "n.d.", "n/d", "k.a.", "\\n"}
_NO_VALUE = re.compile(r"[-–—−.?*_]+|#[a-z/0]+[!?]|#{3,}|#nv|-?1\.#(?:ind|qnan)\d*")  # dashes, spreadsheet errors

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
PLAIN = {mark: rf"[-+]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+){_EXPONENT}" for mark in ".,"}
# Digits in groups of three, or of two and then three as in India. The key is the decimal mark.
GROUPED = {
    mark: rf"[-+]?[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{2,3}})*[{other}][0-9]{{3}}|(?:[ '’][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?"
    for mark, other in (".,", ",.")
}
_NUMBER = {mark: re.compile(f"{PLAIN[mark]}|{GROUPED[mark]}") for mark in ".,"}
_EITHER_PLAIN = re.compile(rf" *[-+]?[0-9]{{1,40}}(?:[.,][0-9]{{0,30}})?{_EXPONENT} *")  # nearly every cell
_DIGITS_ONLY = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_INFINITY = re.compile(r"([-+]?)(?:inf|infinity|∞|1\.#inf0*)", re.IGNORECASE)
_POWER_OF_TEN = re.compile(r"(?<=[0-9.])(?:[dD](?=[-+]?[0-9]+$)| ?[x×*·] ?10\^)")
_WITH_UNIT = re.compile(
    r"([-+(]?)([$€£¥₹]?) ?([-+]?[0-9.,][0-9.,'’ ]*(?:[eE][-+]?[0-9]+)?[-)]?)"
    r" ?((?:[^\W\d_]|[%‰°$€£¥₹])[\w°/^·*-]{0,11})?"
)
_LIMIT = re.compile(r"=?([<≤⩽≦>≥⩾≧])=? ?(.+)")
_LONGEST_NUMBER = 80

_MONTH_ENDING = r"(?:r?uary?|ch|il|[eyizt]|ust|t?[eo]m?ber)?\.?"
_MONTH = rf"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz]){_MONTH_ENDING}"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?"
_DAY = (
    rf"\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}|(?:19|20)\d\d-[01]\d"
    rf"|(?:\d\d?\.?[- ]?)?{_MONTH}[- ]?(?:\d\d?,? )?(?:\d\d){{1,2}}"
)
_DATE = re.compile(rf"(?:{_DAY})(?:,?[ t]{_CLOCK})?|{_CLOCK}", re.IGNORECASE)
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u200e\u200f\u202a-\u202e\ufeff]")


def tidy(text: str) -> str:
    """The text as a reader sees it: composed accents, single spaces and no control characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def folded(text: str) -> str:
    """A form in which names that differ only in case, spacing or the width of their letters are equal."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def is_missing(text: str) -> bool:
    mark = text.strip().lower()
    return mark in _MISSING_MARKS or _NO_VALUE.fullmatch(mark) is not None


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text.strip()) is not None


def read_number(text: str, decimal: str) -> float | None:
    """The number as people type it, given the decimal mark, or None. `(5)` and `5-` are negative."""
    if len(text) > _LONGEST_NUMBER:
        return None
    if not _NUMBER[decimal].fullmatch(text):
        text = _POWER_OF_TEN.sub("e", _plain_signs(text))
        if infinite := _INFINITY.fullmatch(text):
            return float(f"{infinite[1]}inf")
        if text.startswith("(") and text.endswith(")"):
            text = f"-{text[1:-1]}"
        elif text.endswith("-"):
            text = f"-{text[:-1]}"
        if not _NUMBER[decimal].fullmatch(text):
            return None
    return float(text.translate(_DIGITS_ONLY[decimal]))


def split_unit(text: str) -> tuple[str, str]:
    """`$1,200` as `1,200` and `$`; `12 mm` as `12` and `mm`. Any other text comes back with no unit."""
    found = _WITH_UNIT.fullmatch(tidy(text).replace("−", "-")) if len(text) <= _LONGEST_NUMBER else None
    if found is None or not (found[2] or found[4]):
        return text, ""
    return f"{found[1]}{found[3].strip()}", f"{found[2]}{found[4] or ''}"


def split_limit(text: str) -> tuple[int, str]:
    """`< 0.4 mg` as -1 and `0.4`; `≥900` as 1 and `900`. Any other text comes back with 0."""
    found = _LIMIT.fullmatch(tidy(text).replace("＜", "<").replace("＞", ">"))
    return (-1 if found[1] in "<≤⩽≦" else 1, split_unit(found[2])[0]) if found else (0, text.strip())


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    if _EITHER_PLAIN.fullmatch(text):
        return True
    return read_number(text, ".") is not None or ("," in text and read_number(text, ",") is not None)


def _plain_signs(text: str) -> str:
    if text.isascii():
        return text.strip() if text.isprintable() else tidy(text)
    raised = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", tidy(text))  # or else 5² would become 52
    return unicodedata.normalize("NFKC", raised).replace("−", "-").replace("–", "-")

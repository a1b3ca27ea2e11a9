"""Short symbols for column names that are too long to read inside a formula."""

import re
from collections import Counter
from collections.abc import Sequence

from pellucid.data.categories import unused

LONGEST, LONGEST_SYMBOL = 16, 24
FILLERS = frozenset({"a", "an", "the", "of", "in", "at", "for", "to", "on", "per", "and"})


def legend(names: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """From symbol to name, for each name that is both long and no plain identifier. Symbols avoid those `taken`.

    A symbol keeps the last words before any bracket, which say what is measured, and those that tell like names apart.
    """
    short = {name: _head(name) for name in names}
    found: dict[str, str] = {}
    for name in (name for name in names if len(name) > LONGEST and not name.isidentifier()):
        words = short[name]
        if alike := [other for other in names if other != name and short[other] == words]:
            shared = Counter(word for other in alike for word in set(_words(other)))
            own = sorted((word for word in _words(name) if shared[word] < len(alike)), key=shared.__getitem__)
            words = [*words, *own[:1]]
        symbol = "".join(word[0].upper() + word[1:] for word in words) if len(words) > 1 else "".join(words)
        found[unused(symbol if symbol.isidentifier() else "x", [*names, *taken, *found])] = name
    return found


def _head(name: str) -> list[str]:
    words = _words(re.split(r"[(\[,]", name)[0]) or _words(name)
    while len(words) > 1 and (len("".join(words)) > LONGEST_SYMBOL or words[0][0].isdigit()):
        words = words[1:]
    return [word[:LONGEST_SYMBOL] for word in words]


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text) if word not in FILLERS and f"x{word}".isidentifier()]

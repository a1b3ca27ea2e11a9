"""The HTML report: one file with nothing to fetch. It shows an Explanation, whose own modules do the arithmetic."""

from base64 import b64encode
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from math import inf

from markupsafe import Markup

from pellucid.display import listed
from pellucid.explanation.results import Explanation
from pellucid.report import payload
from pellucid.report.columns import source
from pellucid.report.rendering import render
from pellucid.report.repeating import python_call
from pellucid.report.sections import Section

MOST_BYTES = 1_950_000
LARGEST_TO_PICK = (inf, 100, 30, 0)  # the size of a candidate that can be picked, besides the chosen one
OPEN_SECTIONS = 2  # with more outputs, each one's details start folded


def page(explanation: Explanation, title: str | None = None, command: str | None = None) -> str:
    """The report's HTML. `command` is shown as the way to repeat the run, in place of the Python call."""
    general = explanation.data.checks
    sections = [
        Section(f"output{index + 1}", account, len(explanation), general)
        for index, account in enumerate(explanation.values())
    ]
    script, said = _script(), {*general, *(check for account in explanation.values() for check in account.checks)}
    context = {
        "explanation": explanation,
        "title": title or listed(explanation),
        "inputs": list(dict.fromkeys(map(source, (*explanation.data.inputs, *explanation.data.numbered)))),
        "several": len(explanation) > 1,
        "joint_checks": [check for check in explanation.checks if check not in said],
        "folded": len(explanation) > OPEN_SECTIONS,
        "command": command,
        "python": python_call(explanation),
        "version": version("pellucid"),
        "script": Markup(script),
        "script_hash": Markup(b64encode(sha256(script.encode()).digest()).decode()),
    }
    room = MOST_BYTES - _size(render("page.html", **context, parts=[]))

    # Every output gets its first screen before any gets its details, for as long as there is room.
    parts: list[dict[str, Markup]] = []
    for section in sections:
        part = {
            name: render(f"{name}.html", **context, section=section, payload=payload)
            for name in ("overview", "summary")
        }
        if (room := room - (needed := _size(*part.values()) + 500)) < 0:
            room += needed
            break
        parts.append(part)
    limits = list(LARGEST_TO_PICK)  # the next applies once an output would take more than its share of the room
    for place, (section, part) in enumerate(zip(sections, parts, strict=False)):
        while True:
            details = render("details.html", **context, section=section, payload=payload, largest=limits[0])
            if len(limits) == 1 or _size(details) <= room / (len(parts) - place):
                break
            del limits[0]
        if (room := room - _size(details)) < 0:
            break
        part["details"] = details
    return str(render("page.html", **context, parts=parts))


def _script() -> str:
    def read(name: str) -> str:
        return files(__name__).joinpath(name).read_text("utf-8")

    return "\n".join([
        f"/* {read('vendor/d3.LICENSE')} */", read("vendor/d3.min.js"),
        f"/* {read('vendor/plot.LICENSE')} */", read("vendor/plot.umd.min.js"),
        *(read(f"scripts/{name}.js") for name in ("charts", "calculator", "panels", "page")),
    ])  # fmt: skip


def _size(*texts: str) -> int:
    return sum(len(text.encode("utf-8", "replace")) for text in texts)

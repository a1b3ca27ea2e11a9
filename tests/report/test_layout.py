"""Nothing is cut off or overprinted: on a phone in Chromium and in Firefox, and on paper."""

import html
import json
import os
import shutil
import subprocess
import threading

import pytest

PHONE, PAPER = 360, 688  # the second is A4 less its margins

# With each candidate picked in turn, whatever passes its container's edge, is too small to read or overlaps.
FAULTS = """async (view = window) => {
  const page = view.document, faults = new Set(), width = page.documentElement.clientWidth;
  const seen = (selector) => [...page.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const note = (what, element) => faults.add(`${what}: ${element.textContent.slice(0, 60)}`);
  for (const radio of page.querySelectorAll("[type=radio]")) {
    radio.click();
    for (let frame = 0; frame < 3; frame++) await new Promise((done) => view.requestAnimationFrame(done));
    for (const each of seen(".equation, .scroll, .legend, .card, .key, pre, figure, section"))
      if (each.scrollWidth > each.clientWidth + 1) note("cut off", each);
    for (const each of seen("td, th, dd, p, label, svg text"))
      if (each.getBoundingClientRect().right > width + 1) note("beyond the page", each);
    for (const each of seen(".equation > div"))
      if (parseFloat(view.getComputedStyle(each).fontSize) < 9) note("too small", each);
    for (const group of seen("svg g[aria-label$='tick label'], svg g[aria-label=text]")) {
      const boxes = group.innerHTML.includes("rotate") ? [] : [...group.children].map((t) => t.getBoundingClientRect());
      const touch = (a, b) => a !== b && a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 9;
      if (boxes.some((a) => boxes.some((b) => touch(a, b)))) note("overlap", group);
    }
  }
  return { width, charts: seen(".chart > svg").length, faults: [...faults] };
}"""
PREFERENCES = {
    "browser.dom.window.dump.enabled": True,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


@pytest.mark.parametrize(("width", "media"), [(PHONE, "screen"), (1200, "screen"), (PAPER, "print")])
def test_chromium(opened, rich_page, width, media):
    tab = opened(rich_page, width)
    tab.emulate_media(media=media)
    found = tab.evaluate(f"({FAULTS})()")
    assert found["charts"] > 10 and found["faults"] == []


def test_firefox_on_a_phone(rich_page, tmp_path):
    """A frame has the phone's width, which a window cannot. The page around it prints what it finds."""
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on PATH.")
    frame = f'<iframe width="{PHONE}" height="30000" srcdoc="{html.escape(rich_page)}"></iframe>'
    script = (
        f"onload = () => ({FAULTS})(frames[0]).catch(String).then((all) => dump(`found ${{JSON.stringify(all)}}\\n`))"
    )
    (tmp_path / "phone.html").write_text(f"<meta charset=utf-8>{frame}<script>{script}</script>", encoding="utf-8")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    command = [firefox, "--headless", "--no-remote", "--offline", "--profile", tmp_path, tmp_path / "phone.html"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "env": os.environ | {"HOME": str(tmp_path)}}
    with subprocess.Popen(command, encoding="utf-8", **options) as process:
        (deadline := threading.Timer(120, process.terminate)).start()
        line = next((line for line in process.stdout if line.startswith("found ")), "")
        deadline.cancel()
        process.terminate()
    assert line, "Firefox printed no result."
    found = json.loads(line.removeprefix("found "))
    assert found["width"] == PHONE and found["charts"] > 10 and found["faults"] == []

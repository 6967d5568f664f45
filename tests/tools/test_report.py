"""`backtest --report`, as a real browser sees it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.services.programs import Unavailable
from tests.tools.tables import orders, run, saved

FEATURE, LABEL = "<img src=x> $\\oops$", "</svg><script>1</script> 遅"
QUIET = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
)  # fmt: skip
# The report allows no script, so a page beside it does the measuring.
OBSERVER = """<iframe src="report.html" width="WIDTH" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  document.body.textContent = JSON.stringify({
    headings: all("h1, h2, h3").map(e => e.innerText),
    charts: all("svg").map(e => [e.getBoundingClientRect().height, e.textContent]),
    text: page.body.innerText,
    foreign: all("script, img, link, iframe, image").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


def observe(folder, width):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise Unavailable("chromium is not on PATH")
    (observer := folder / "observer.html").write_text(OBSERVER.replace("WIDTH", str(width)))
    flags = [*QUIET, "--allow-file-access-from-files", f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [chromium, *flags, "--dump-dom", observer.as_uri()]
    page = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", page, re.S)[1]))


@pytest.mark.parametrize("width", [1200, 400])
def test_the_page_draws_every_chart_and_users_text_stays_text(tmp_path, width):
    frame = orders(4000, flip_at=2000).rename(columns={"amount": FEATURE}).replace({"late": LABEL})
    path = saved(frame, tmp_path, "<b>.csv")
    result = run("backtest", path, "--json", "--report", tmp_path / "report.html")
    seen = observe(tmp_path, width)
    assert seen["headings"][0] == "Backtest of <b>.csv" and "Rules" in seen["headings"]
    heights, (over_time, confusion, calibration, relevance) = zip(*seen["charts"], strict=True)
    assert min(heights) > 100 and seen["foreign"] == seen["overflow"] == 0
    assert all(name in over_time for name in ("last label", "commonest label", "performance alert"))
    assert LABEL[:20] in confusion and FEATURE in relevance and "was right" in calibration
    for text in f"{FEATURE} is", LABEL, f"{result['accuracy']:.2%}", result["alerts"][0]["summary"]:
        assert text in seen["text"]


@pytest.mark.parametrize("change", [lambda f: f[:1], lambda f: f.assign(label=None)])
def test_a_table_with_next_to_nothing_to_show_still_gets_its_page(tmp_path, change):
    path, report = saved(change(orders(60)), tmp_path), tmp_path / "report.html"
    run("backtest", path, "--report", report, "--model=anticipating", "--model=dia-tsk")
    assert "The dia-tsk model" in report.read_text("utf-8")

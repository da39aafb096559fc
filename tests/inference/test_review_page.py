"""The page in a real browser."""

import pytest

import sedmeta
from sedmeta.tables.events import Annotation, read_event_table
from sedmeta.tables.writing import write_event_table
from tests import browser, generated

pytest.importorskip("playwright")
pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="there is no Chromium on PATH")

NAME = "<b>&amp;$x_20240501_053000.wav"
LABELS = ["</script><!--<img src=x onerror=alert(1)>", '=1+1, "a"', "鳥\n$media"]


@pytest.fixture(scope="module")
def tab():
    faults = []
    with browser.new_tab() as tab:
        for kind in ("pageerror", "console", "dialog"):
            tab.on(kind, lambda fault: faults.append(fault))
        tab.on("request", lambda sent: sent.url.startswith("http") and faults.append(sent.url))
        yield tab
    assert not faults


def open_page(tab, folder, events, table="found.csv", **options):
    if not (folder / NAME).exists():
        generated.write_calls(folder / NAME, count=5)
    if events:
        write_event_table(folder / table, events)
    sedmeta.review(folder / table, folder, folder / "review.html", overwrite=True, **options)
    browser.open_review(tab, folder / "review.html")


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def save(tab, folder):
    with tab.expect_download() as download:
        press(tab, "Control+s")
    download.value.save_as(folder / download.value.suggested_filename)
    return read_event_table(folder / "found.reviewed.csv").events


def precisions(tab):
    return [row.split() for row in tab.locator("#precision tr").all_inner_texts()]


def test_verdicts_are_taken_kept_and_saved(tab, tmp_path):
    events = [Annotation(NAME, n + 1, n + 1.25, label, 0.3) for n, label in enumerate(LABELS)]
    open_page(tab, tmp_path, events)
    tab.select_option("#order", "time")
    assert tab.text_content("#label") == LABELS[0]
    assert tab.locator("#facts dd").all_text_contents()[2:] == [
        "2024-05-01 05:30:01",
        "0:00:01.000",
        NAME,
    ]
    tab.evaluate("void (played = new Promise((end) => (player.onended = end)))")
    press(tab, "Space")
    assert tab.evaluate("played.then(() => player.duration)") == pytest.approx(1.05, abs=0.06)
    press(tab, "r", "r", "u", "W", "Alt+r")
    tab.reload()
    assert tab.text_content("#tally") == "1 right, 1 wrong, 1 to go"
    assert tab.text_content("#label") == LABELS[2]
    saved = save(tab, tmp_path)
    assert [event[:5] for event in saved] == [event[:5] for event in events]
    assert [event.verdict for event in saved] == ["right", "wrong", ""]
    assert ",\"'=1+1" in (tmp_path / "found.reviewed.csv").read_text()

    open_page(tab, tmp_path, [event._replace(offset=4) for event in events])
    assert tab.text_content("#tally") == "0 right, 0 wrong, 3 to go"
    open_page(tab, tmp_path, None, "found.reviewed.csv")
    assert tab.text_content("#tally") == "1 right, 1 wrong, 1 to go"


def test_precision_is_weighted_for_the_sample(tab, tmp_path):
    levels = [0.15] * 90 + [0.95] * 10
    events = [Annotation(NAME, n / 50, 2.1, "owl", level) for n, level in enumerate(levels)]
    open_page(tab, tmp_path, events, sample=8)
    low = iter("rwww")
    for _ in range(8):
        press(tab, "r" if tab.text_content("#facts dd") == "0.95" else next(low))
    # Of 90, a quarter are right, and all of 10: 32.5 in all. Unweighted it would be 5 of 8.
    expected = [["0.9", "10", "4", "100%", "31%"], ["0.1", "100", "8", "33%", "100%"]]
    assert precisions(tab) == expected
    # Wilson's interval at 1 / (0.81 * (86 / 90) / 4 + 0.01 * 0.6 / 4) = 5.13 verdicts.
    assert tab.locator(".interval").last.get_attribute("title") == "8% to 72%"
    verdicts = [event.verdict for event in save(tab, tmp_path)]
    assert [verdicts.count(verdict) for verdict in ("right", "wrong", "")] == [5, 3, 92]
    open_page(tab, tmp_path, None, "found.reviewed.csv", sample=2)
    assert precisions(tab) == expected

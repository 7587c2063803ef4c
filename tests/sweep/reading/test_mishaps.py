"""Stray presses, small windows and a server in trouble, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.sweep.dashboard.test_layout import LEGIBLE
from tests.sweep.reading.room import answers, press
from tests.sweep.reading.support import answer, ask, read_all, serving

pytestmark = pytest.mark.slow

NO_TRAINING = {"blocks.training_images": 0}
CUT_OFF = """selector => [...document.querySelectorAll(selector)].filter((element) => {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  const corners = [[left + 4, top + 4], [right - 4, bottom - 4]];
  return !corners.every((at) => element.contains(document.elementFromPoint(...at)));
}).map((element) => element.outerHTML)"""


def centre(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def screen(page):
    return page.locator("body").get_attribute("data-screen")


def marks(folder):
    return answers(folder)[["rating", "mark_x", "mark_y"]].values.tolist()


def test_no_stray_press_changes_an_answer_or_skips_feedback(visit, one_block):
    folder = one_block({"blocks.training_images": 2})
    with serving(folder) as links:
        page = visit(links.readers["R1"])
        assert press(page, "Enter", "ArrowUp", "2", "p") == "card"
        x, y = centre(page, "#start")
        page.mouse.dblclick(x, y)
        assert page.evaluate("at => !!document.elementFromPoint(...at).closest('.pane')", [x, y])
        press(page, "p")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        assert press(page) == "reading"
        page.mouse.move(*centre(page, "#scale button"))
        page.mouse.down()
        page.mouse.move(x, y, steps=3)
        page.mouse.up()

        for again in (lambda: page.click("#next"), lambda: page.keyboard.press("Enter")):
            again()
            page.wait_for_selector("[data-screen=feedback]")
            again()
            assert screen(page) == "feedback"
            press(page, "Enter", "3")
            if screen(page) == "reading":  # a press that slips off the image keeps its place
                box = page.locator("canvas").bounding_box()
                page.mouse.move(box["x"] + 1, box["y"] + 1)
                page.mouse.down()
                page.mouse.move(*centre(page, "#scale button"), steps=9)
                page.mouse.up()
    assert marks(folder) == [[2, 24, 23], [3, 0, 0]]


def test_a_long_scale_takes_the_number_that_was_typed_last(visit, one_block):
    with serving(one_block({"scale": 100})) as links:
        page = visit(links.readers["R1"])
        press(page, "Enter")
        for keys, shown in (
            ("5 6 0", "60"),
            ("5 pause 6 1", "61"),
            ("7 5 8", "8"),
            ("1 0 0", "100"),
            ("4 2 Backspace pause 7", "47"),
            ("4 Backspace", "–"),
        ):
            for key in ["pause", *keys.split()]:
                page.evaluate("window.now += 2000") if key == "pause" else page.keyboard.press(key)
            assert page.inner_text("#chosen").strip() == shown


@pytest.mark.parametrize("scale", [4, 9, 100])
def test_the_controls_and_the_images_stay_in_view(visit, one_block, scale):
    wordy = {"instructions": "Read with care. " * 300, "formats": "beside", "scale": scale}
    with serving(one_block(wordy)) as links:
        page = visit(links.readers["R1"], viewport={"width": 911, "height": 417})  # at 150%
        assert press(page) == "card"
        assert not page.evaluate(CUT_OFF, "#start, #heading")
        page.route("**/trial", lambda route: route.abort())
        press(page, "Enter", "ArrowUp", "1")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("Not saved yet")
        for width, height, shrunk in ((911, 417, 1), (1366, 625, 0), (768, 625, 1), (1920, 950, 0)):
            page.set_viewport_size({"width": width, "height": height})
            expect(page.locator("#shrunk:not(:empty)")).to_have_count(shrunk)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            assert not page.evaluate(CUT_OFF, ".pane, #scale > *, #status, #next")
            assert page.evaluate(f"{LEGIBLE.read_text()}; illegible()") == []


def test_an_answer_waits_out_a_slow_save_and_another_study(visit, one_block, tmp_path):
    folder = one_block(NO_TRAINING).rename(tmp_path / "ours")
    with serving(folder) as links:
        page, held = visit(links.readers["R1"]), []
        press(page, "Enter", "ArrowUp", "1")
        page.route("**/trial", lambda route: held.append(route), times=1)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("Saving…")
        expect(page.locator("#status")).to_have_css("opacity", "1")
        held[0].continue_()
        press(page, "ArrowUp", "2")
    port = int(links.organiser.split(":")[2].partition("/")[0])
    with serving(one_block(), port):
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("not being served", timeout=60_000)
    with serving(folder, port):
        assert press(page) == "reading"
    assert answers(folder).rating.tolist() == [1, 2]


def test_a_stale_window_says_that_its_last_answer_was_dropped(visit, one_block):
    with serving(one_block(NO_TRAINING)) as links:
        page = visit(links.readers["R1"])
        press(page, "Enter", "ArrowUp", "4")
        read_all(links.readers["R1"], lambda trial: (1, 0, 0))
        assert press(page, "Enter") == "end"
        assert "the first answer stands" in page.inner_text("#text")


def test_readers_are_added_and_renamed_while_it_serves(visit, one_block):
    with serving(one_block({"readers": ["Ann", "Bp"]})) as links:
        organiser = visit(links.organiser)
        ask(links.readers["Ann"], answer(1))
        one_block({"readers": ["Ann", "Bo", "Cy"]})
        names = organiser.locator("#readers td:first-child")
        expect(names).to_have_text(["Ann", "Bo", "Cy"], timeout=60_000)
        assert ask(organiser.get_by_label("Link of Cy").input_value())["reader"] == "Cy"
        assert ask(links.readers["Bp"])["reader"] == "Bo"
        with pytest.raises(ValueError, match="renamed before they begin"):
            one_block({"readers": ["Anne", "Bo", "Cy"]})

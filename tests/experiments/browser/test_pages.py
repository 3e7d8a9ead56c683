"""The pages in headless Chromium, from the keyboard alone. Set SCREENSHOTS to a folder to keep a picture of each."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from innerspeech.data.labels import read_labels
from innerspeech.experiments.datasets.collection import scenes_of
from innerspeech.experiments.datasets.people import played_episodes

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("REQUIRE_BROWSER"), reason="needs Chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, innerspeech, request):
    """Starts a command's server, and opens its page. The page may ask nothing of any other."""
    servers, faults, page = [], [], browser.new_page(viewport={"width": 900, "height": 760})

    def open_page(*command):
        servers.append(server := innerspeech.start(*command, "--port", 0))
        found = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())
        assert found, server.communicate()
        page.on("request", lambda asked: asked.url.startswith((found[0], "data:")) or faults.append(asked.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(found[0])
        return page

    yield open_page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    page.close()
    for server in servers:
        server.kill()
        server.communicate()
    assert not faults


def say(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_labelling(visit, smoke, tmp_path):
    page, typed = visit("label", smoke, "--kind", "drum", "--out", tmp_path), "<img src=x onerror=alert(1)> a drum"
    expect(page.locator("#view")).to_have_js_property("naturalWidth", 320)
    first = page.locator("#view").get_attribute("src")
    say(page, " ")
    expect(page.locator("#error")).to_have_text("Type at least one word.")
    say(page, typed)
    expect(page.locator("#count")).to_have_text("1")
    expect(page.locator("#caption")).to_be_empty()
    expect(page.locator("#caption")).to_be_focused()
    expect(page.locator("#error")).to_be_empty()
    assert page.locator("#view").get_attribute("src") != first
    assert [label["caption"] for label in read_labels(tmp_path / "captions.jsonl")] == [typed]


def test_playing(visit, tmp_path):
    page = visit("play", "--out", tmp_path)
    page.locator("[data-task=ask_color]").press("Enter")
    page.keyboard.down("ArrowLeft")
    expect(page.locator("#instruction")).to_have_text("What is the color of the drum?")
    expect(page.locator("#clock")).to_have_text(re.compile(r"1(0\d|1[0-8]) s left"))
    page.keyboard.up("ArrowLeft")
    page.keyboard.press("Enter")
    say(page, "wood or glass")
    expect(page.locator("#result")).to_contain_text("Reward 0")
    expect(page.locator("#scores")).to_contain_text("ask colour 0 of 1")
    ((folder, record),) = played_episodes(tmp_path)
    assert (record["outcome"], record["said"]) == ("wrong_words", ["wood or glass"])
    assert len(set(scenes_of(folder).shard(0)["state"]["scene"]["avatar"]["yaw"])) > 1


def test_instructing(visit):
    page = visit("play", "--agent", "pretrained")
    expect(page.locator("#things")).to_contain_text("drum")
    say(page, "<b>Lift</b> the zebra.")
    expect(page.locator("#warning")).to_contain_text("does not know “b”, “zebra”")
    say(page, "Lift the drum.")
    expect(page.locator("#warning")).to_be_empty()
    expect(page.locator("#inner")).to_have_text(re.compile(r"\w+ \w+"))
    expect(page.locator("#attention")).to_have_js_property("width", 8)

"""The pages in headless Chromium, also on a bad network and a phone. SCREENSHOTS may name a folder for pictures."""

import io
import itertools
import os
import re
import shutil
import threading
import time
from pathlib import Path

import flask
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.labels import LabelFile, read_labels
from innerspeech.envs.house.kinds import COLORS
from innerspeech.envs.house.types import GRAB, LIFT
from innerspeech.envs.tabletop.strangers import Sandbox
from innerspeech.experiments.browser.label import label_app
from innerspeech.experiments.browser.subjects import OwnImages
from innerspeech.experiments.browser.watch import watch_app
from innerspeech.experiments.datasets.collection import scenes_of
from innerspeech.experiments.datasets.people import played_episodes
from innerspeech.experiments.house.instruct import instruct_app
from innerspeech.experiments.house.play import play_app
from innerspeech.experiments.house.playing import Clock, programs_of
from innerspeech.experiments.reports.redrawing import redraw
from innerspeech.experiments.words.opening import open_agent

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("REQUIRE_BROWSER"), reason="needs Chromium")
expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
BOXES = {"1 example": (0.29, 0.33, 0.68, 0.9), "2 examples": (0.21, 0.31, 0.55, 0.77)}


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


@pytest.fixture
def show(browser, request):
    """Serves an app from this process, which is quicker, and opens its page."""
    opened, faults = [], []

    def open_page(app, **device):
        server, page = make_server("127.0.0.1", 0, app, threaded=True), browser.new_page(**device)
        threading.Thread(target=server.serve_forever).start()
        opened.append((server, page))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"http://127.0.0.1:{server.port}/")
        return page

    yield open_page
    for server, page in opened:
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}.png"))
        page.close()
        server.shutdown()
    assert not faults


@pytest.fixture
def labelling(show, tmp_path):
    for color in ("red", "green", "blue"):
        Image.new("RGB", (8, 8), color).save(tmp_path / f"{color}.png")
    page = show(label_app(OwnImages(tmp_path), LabelFile(tmp_path / "captions.jsonl"), "127.0.0.1"))
    expect(page.locator("#left")).to_contain_text("3")
    return page


def drop_request(route):
    route.abort()


def drop_answer(route):
    route.fetch()
    route.abort()


def bad_gateway(route):
    route.fulfill(status=502, body="<html>")


def stall(route):
    """Neither answers nor fails."""


def spoil(page, path, fault, when=lambda request: True):
    """Does `fault` to the next such request. Returns a list that will hold its route."""
    spoilt = []

    def handle(route):
        if spoilt or not when(route.request):
            return route.fallback()
        spoilt.append(route)
        fault(route)

    page.route(f"**{path}", handle)
    return spoilt


def is_narrow(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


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


@pytest.mark.parametrize("fault", [drop_request, drop_answer, bad_gateway, stall])
def test_a_caption_is_stored_once_whatever_the_network_does(labelling, tmp_path, fault):
    page = labelling
    page.locator("#participant").fill("participant <1>")
    page.locator("#caption").focus()
    spoilt = spoil(page, "/captions", fault)
    say(page, "a square")
    page.keyboard.press("Enter")
    expect(page.locator("#left")).to_contain_text("2")
    stored = [(label["caption"], label["participant"]) for label in read_labels(tmp_path / "captions.jsonl")]
    assert spoilt and stored == [("a square", "participant <1>")]
    page.reload()
    expect(page.locator("#participant")).to_have_value("participant <1>")


def test_a_saved_caption_is_shown_as_saved_when_the_next_image_fails(labelling, tmp_path):
    page = labelling
    spoil(page, "/next", lambda route: route.fulfill(status=500, json={"error": "No image."}))
    say(page, "a square")
    expect(page.locator("#error")).to_have_text("No image.")
    expect(page.locator("#saved")).to_have_text("Your caption is saved.")
    expect(page.locator("#caption")).to_be_empty()
    say(page, "a square again")
    expect(page.locator("#left")).to_contain_text("2")
    assert len(read_labels(tmp_path / "captions.jsonl")) == 1


def test_a_caption_can_be_corrected(labelling, tmp_path):
    page = labelling
    for text, left in (("a sqaure", "2"), ("a circle", "1")):
        say(page, text)
        expect(page.locator("#left")).to_contain_text(left)
    for text in ("a circle", "a sqaure"):
        page.locator("#back").click()
        expect(page.locator("#caption")).to_have_value(text)
    page.locator("#caption").fill("a square")
    page.keyboard.press("Enter")
    expect(page.locator("#caption")).to_be_empty()
    assert [label["caption"] for label in read_labels(tmp_path / "captions.jsonl")] == ["a square", "a circle"]


def test_a_long_caption_is_refused_and_not_cut(labelling):
    labelling.keyboard.insert_text("word " * 4000)
    labelling.keyboard.press("Enter")
    expect(labelling.locator("#error")).to_contain_text("20,000 characters, and the limit is 1,000")
    expect(labelling.locator("#caption")).to_have_value("word " * 4000)


def test_an_episode_goes_on_through_lost_and_slow_requests_and_a_reload(show, world, tmp_path):
    page = show(play_app("drum", tmp_path, "127.0.0.1"))
    page.locator("#participant").fill("participant 1")
    page.locator("[data-task=ask_color]").press("Enter")
    expect(page.locator("#clock")).to_contain_text("s left")
    for fault in (drop_request, bad_gateway, stall):
        spoilt = spoil(page, "/step", fault)
        page.wait_for_event("requestfinished", lambda _, spoilt=spoilt: bool(spoilt))
    page.reload()
    expect(page.locator("#instruction")).to_have_text("What is the color of the drum?")
    grab = spoil(page, "/step", drop_answer, lambda request: request.post_data_json["action"].get("hand") == GRAB)
    with page.expect_response(lambda answer: answer.request.post_data_json["action"].get("hand") == LIFT):
        page.keyboard.type("gl")
    speech = spoil(page, "/step", drop_answer, lambda request: "text" in request.post_data_json["action"])
    page.keyboard.press("Enter")
    say(page, "no idea")
    expect(page.locator("#result")).to_contain_text("must be one of the colour words")
    ((folder, record),) = played_episodes(tmp_path)
    assert grab and speech and (record["said"], record["participant"]) == (["no idea"], "participant 1")
    hands = Demonstrations(folder).steps.shard(0)["movement"][:, -1]
    assert hands[hands > 0].tolist() == [GRAB, LIFT]


def test_after_a_late_reply_or_a_reload_the_page_acts_on_every_step_again(show, world, tmp_path):
    app, slow = play_app("drum", tmp_path, "127.0.0.1"), ["/start"]

    @app.after_request
    def delay(response):
        if flask.request.path in slow:
            slow.clear()
            time.sleep(0.7)
        return response

    def is_keeping_up():
        """Four replies in a row, each one step later than the last."""
        seconds = [page.wait_for_event("response", lambda r: "/step" in r.url).json()["seconds"] for _ in range(12)]
        return "0.5 0.5 0.5" in " ".join(map(str, np.diff(seconds)))

    page = show(app)
    page.locator("[data-task=lift]").press("Enter")
    assert is_keeping_up()
    page.goto("about:blank")
    slow.append("/step")
    page.go_back()
    assert is_keeping_up()


def test_a_lost_start_stores_no_second_episode_and_a_sentence_is_sent_as_its_colour(show, world, tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 5)
    color = list(COLORS)[int(programs_of(world).reset(5, 1, world.kind_index("drum")).scene.things.color[0])]
    later = []
    page = show(play_app("drum", tmp_path, "127.0.0.1", Clock(lambda: time.monotonic() + sum(later), time.sleep)))
    lost = spoil(page, "/start", drop_answer)
    page.locator("[data-task=ask_color]").press("Enter")
    expect(page.locator("#instruction")).to_have_text("What is the color of the drum?")
    page.keyboard.press("Enter")
    say(page, f"It is {color.capitalize()}.")
    expect(page.locator("#result")).to_contain_text("Right")
    later.append(200)
    with page.expect_response("**/start"):
        page.locator("[data-task=lift]").click()
    assert lost and [(record["reward"], record["said"]) for _, record in played_episodes(tmp_path)] == [(1, [color])]


def test_a_phone_can_play(show, world, tmp_path):
    page = show(play_app("drum", tmp_path, "127.0.0.1"), **PHONE)
    page.locator("[data-task=ask_color]").tap()
    expect(page.locator("#instruction")).to_have_text("What is the color of the drum?")
    page.locator("#answer").fill("hm")
    with page.expect_request(lambda request: "turn" in (request.post_data or "")):
        page.get_by_role("button", name="Turn left").tap()
    page.locator("#say").tap()
    expect(page.locator("#result")).to_contain_text("Reward 0")
    ((folder, record),) = played_episodes(tmp_path)
    assert record["said"] == ["hm"] and len(set(scenes_of(folder).shard(0)["state"]["scene"]["avatar"]["yaw"])) > 1
    assert is_narrow(page)


def test_the_summary_fits_a_phone_and_its_charts_keep_their_size(browser, tmp_path):
    shutil.copy(Path(__file__).parents[3] / "results/studies/house/results.json", tmp_path)
    redraw(tmp_path)
    page = browser.new_page(**PHONE)
    page.goto((tmp_path / "summary.html").as_uri())
    scales = page.locator("img").evaluate_all("images => images.map(image => image.width / image.naturalWidth)")
    assert is_narrow(page) and len(scales) == 4
    assert min(scales) * 200 * 9 / 72 > 11  # pixels, of 9-point letters drawn at 200 to the inch
    page.close()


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
    expect(page.locator("#warning")).to_contain_text("does not know “<”, “b”, “>”, “/”, “zebra”")
    say(page, "Lift the drum.")
    expect(page.locator("#warning")).to_be_empty()
    expect(page.locator("#inner")).to_have_text(re.compile(r"\w+ \w+"))
    expect(page.locator("#attention")).to_have_js_property("width", 8)
    say(page, "Go to the sofa.")
    page.locator("#stop").click()
    expect(page.locator("#result")).to_have_text("It has stopped.")


def test_an_agent_goes_on_after_an_empty_instruction_or_a_lost_answer_and_says_if_it_stops(show, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)
    page = show(instruct_app(open_agent("pretrained"), "drum", "127.0.0.1"))
    expect(page.locator("#things")).to_contain_text("drum")
    lost = spoil(page, "/step", drop_answer)
    say(page, "Lift the drum.")
    expect(page.locator("#inner")).not_to_be_empty()
    page.locator("#instruction").fill("")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_have_text("Type at least one word.")
    spoil(page, "/step", lambda route: route.fulfill(status=404, json={"error": "That house is gone."}))
    expect(page.locator("#result")).to_have_text("It has stopped.")
    assert lost


@pytest.mark.slow
def test_a_dropped_object_is_named_and_then_lifted_in_another_house(show, monkeypatch, tmp_path):
    """With SCREENSHOTS, this films the README's animation."""
    monkeypatch.setattr("secrets.randbelow", lambda _, seeds=itertools.count(3): next(seeds))
    page = show(
        instruct_app(open_agent("pretrained-learner"), "drum", "127.0.0.1", tmp_path),
        viewport={"width": 680, "height": 700},
    )
    folder, stills = os.environ.get("SCREENSHOTS"), []

    def film(ms):
        if folder:
            stills.append((Image.open(io.BytesIO(page.screenshot())), ms))

    def drag(*corners):
        area = page.locator("#view").bounding_box()
        start, end = np.reshape(corners, (2, 2)) * [area["width"], area["height"]] + [area["x"], area["y"]]
        page.mouse.move(*start)
        page.mouse.down()
        for point in np.linspace(start, end, 5)[1:]:
            page.mouse.move(*point)
            film(150)
        page.mouse.up()

    expect(page.locator("#things")).to_contain_text("drum")
    page.locator("#word").fill("blicket")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_have_text("First drag a box round the object.")
    drag(0, 0, 0.06, 0.06)
    for word, fault in (("duck", "already means something"), ("blicket", "sees no portable object")):
        page.locator("#word").fill(word)
        page.keyboard.press("Enter")
        expect(page.locator("#error")).to_contain_text(fault)

    page.locator("#word").fill("")
    lost = spoil(page, "/drop", drop_answer)
    page.locator("#drop").click()
    expect(page.locator("#things")).to_contain_text("new object")
    assert lost and page.locator("#things").inner_text().count("new object") == 1
    stills.clear()
    for count in ("1 example", "2 examples"):
        film(1200)
        drag(*BOXES[count])
        page.keyboard.type("blicket")
        film(900)
        page.keyboard.press("Enter")
        expect(page.locator("#words")).to_have_text(f"It has learned “blicket” from {count}.")
        expect(page.locator("#word")).to_be_empty()
        film(1200)
        with page.expect_response("**/drop" if count == "1 example" else "**/house*"):
            page.locator("#again" if count == "1 example" else "#house").click()
        expect(page.locator("#outline")).to_be_hidden()

    say(page, "Please pick up the blicket.")
    expect(page.locator("#result")).not_to_be_empty()
    while page.locator("#result").inner_text() == "Acting…":
        film(500)
        page.wait_for_timeout(400)
    expect(page.locator("#result")).to_have_text("It lifts the new object 1, taught as “blicket”.")
    expect(page.locator("#warning")).to_be_empty()
    film(2500)
    page.reload()
    expect(page.locator("#words")).to_contain_text("“blicket” from 2 examples")
    page.locator("#undo").click()
    expect(page.locator("#words")).to_contain_text("“blicket” from 1 example")
    page.locator("#save").click()
    expect(page.locator("#result")).to_contain_text(f"Saved in {tmp_path}")
    assert [list(open_agent(saved).learned) for saved in tmp_path.iterdir()] == [["blicket"]]
    if folder:
        frames, durations = zip(*stills, strict=True)
        frames[0].save(
            Path(folder, "learning.gif"), save_all=True, append_images=frames[1:], duration=durations, loop=0
        )


@pytest.mark.slow
def test_a_new_object_on_the_tabletop_is_photographed_named_and_fetched(show, tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 0)
    page = show(watch_app(open_agent("pretrained-tabletop"), Sandbox, "127.0.0.1", tmp_path))
    expect(page.locator("#cameras img")).to_have_count(4)
    page.fill("#instruction", "Pick up the jelly.")
    page.press("#instruction", "Enter")
    expect(page.locator("#error")).to_contain_text("does not know 'jelly'")
    page.click("#drop")
    page.click("#photograph")
    expect(page.locator("#words")).to_have_text("10 photos wait for a name.")
    page.fill("#word", "Jelly")
    page.press("#word", "Enter")
    expect(page.locator("#words")).to_have_text("It has learned “jelly”.")
    page.press("#instruction", "Enter")
    expect(page.locator("#result")).to_have_text("Result: success.")
    page.click("#save")
    expect(page.locator("#result")).to_contain_text("Saved in")
    assert open_agent(next(tmp_path.glob("agent-*"))).learned == ["jelly"]
    page.click("#forget")
    expect(page.locator("#words")).to_have_text("")


@pytest.mark.slow
def test_an_agent_is_instructed_in_any_gymnasium_environment(visit):
    page = visit("play", "--agent", "pretrained-babyai", "--env", "BabyAI-PickupDistDebug-v0")
    expect(page.locator("#instruction")).to_have_attribute("placeholder", re.compile("pick up"))
    expect(page.locator("#drop")).to_be_hidden()
    page.locator("#cameras img").first.click()
    expect(page.locator("#words")).to_have_text("1 photo waits for a name.")
    page.fill("#instruction", page.get_attribute("#instruction", "placeholder"))
    page.press("#instruction", "Enter")
    expect(page.locator("#result")).to_have_text(re.compile("Result: |has ended"), timeout=60_000)

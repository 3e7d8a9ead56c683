import re

import pytest

from innerspeech.data.files import write_document
from innerspeech.experiments.config.conditions import CONDITIONS
from innerspeech.experiments.reports.figures import outcome_bars
from innerspeech.experiments.reports.findings import findings, key_to_conditions
from innerspeech.experiments.reports.redrawing import redraw


def row(condition, reward, **changes):
    return {
        **{"condition": condition, "task": "find", "object": "ring", "held_out": "ring", "seed": 0, "episodes": 100},
        **{
            "reward": reward,
            "interval": [reward - 0.1, reward + 0.1],
            "failures": {"timeout": round(100 - 100 * reward)},
        },
        **dict.fromkeys(("normalized", "demonstrator_reward", "chance_reward")),
        **changes,
    }


def test_the_sentence_is_about_the_held_out_object_and_says_how_much_was_run():
    rows = [row("bc", 0.1), row("bc+cm", 0.9), row("reference", 1, held_out=None), row("bc", 0.7, object="cross")]
    assert findings(rows) == [
        "With “ring” held out of the demonstrations, the agent with inner speech (bc+cm) scored 0.90 on “find ring”, "
        "against 0.10 for the agent without (bc): by the 95% intervals, higher.",
        "Each score is a mean reward over 100 episodes and 1 training seed.",
    ]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([row("bc", 0.5), row("bc+m", 0.55)], "intervals, no clear difference."),
        ([row("bc", 0.9), row("bc+cm", 0.1)], "intervals, lower."),
        ([row("bc", 0.1), row("bc+cm", 0.99), row("bc+cm", 0.6, seed=1)], "no clear difference."),
        ([row("bc", 0.1), row("bc+c", 0.9), row("bc+cm", 0.5)], "(bc+cm) scored 0.50"),
        ([row("bc", 0.1), row("bc", 0.6, cell="tuned"), row("bc+cm", 0.9)], "0.60 for the best of 2 without (tuned)"),
        (
            [row("bc", 0.1), row("bc+cm", 0.9), row("bc", 0.5, task="name"), row("bc+cm", 0.5, task="name")],
            "higher on “find ring” and no clear difference on “name ring”.",
        ),
        ([row("bc", 0.1, task="name"), row("bc+cm", 0.9)], "0.90 (bc+cm) on “find ring” and 0.10 (bc) on “name ring”."),
        ([row("bc+cm", 0.9, cell="many"), row("bc+cm", 0.2, cell="few")], "from 0.20 (few) to 0.90 (many)"),
        ([row("bc+cm", 0, cell="before", held_out="x"), row("bc+cm", 0.9, cell="after")], "0.00 before the change"),
        ([row("reference", 0.9, held_out=None)], "For “ring”, reference scored 0.90 on “find ring”."),
        ([row("bc", -7.5, failures={}), row("bc+cm", 2.5, failures={})], "2.50 on “find ring”, against -7.50"),
    ],
)
def test_it_claims_no_more_than_the_rows_show(rows, said):
    assert said in findings(rows)[0]


def test_every_condition_has_a_key_and_only_those_present_are_listed():
    assert list(key_to_conditions([row(name, 0) for name in CONDITIONS])) == list(CONDITIONS)
    assert list(key_to_conditions([row("bc+m", 0), row("my own", 0)])) == ["bc+m"]


def test_a_reward_that_is_no_rate_is_not_drawn_as_a_share():
    lines = [len(outcome_bars([scores]).axes[0].lines) for scores in (row("bc", 0.5), row("bc", 7.5, failures={}))]
    assert lines == [1, 0]


def test_the_summary_leads_with_each_environment_s_headline_and_titles_everything(tmp_path):
    studies = {
        "a": [row("bc+cm", 0.3, cell="<i>")],
        "babyai": [row("bc", 0.2, environment="babyai"), row("bc+cm", 0.8, environment="babyai")],
        "losses": [row("bc", 0.1), row("bc+cm", 0.9)],
        "empty": [],
        "larger": [row(name, 0.5, seed=seed) for name in ("bc", "bc+cm") for seed in (0, 1)],
    }
    for name, rows in studies.items():
        write_document(tmp_path / name / "results.json", {"rows": [each | {"study": name} for each in rows]})
    redraw(tmp_path)
    page = (tmp_path / "summary.html").read_text()
    opening = page.partition("<h2")[0]
    assert re.findall(r"scored (\S+)", opening) == ["0.90", "0.80"]
    headings = re.findall(r'<h2 id="(.+?)">.*: (\w+)</h2>', page)
    assert [name for _, name in headings] == ["losses", "babyai", "a", "empty", "larger"]
    assert re.findall(r'<li><a href="#(.+?)">(\w+)', page) == headings
    assert page.count("<table>") == len(re.findall(r"<caption><span>\w", page)) == 8
    assert re.findall("<dt>(.+?)<", page) == ["bc", "bc+cm"] and "<i>" not in page


def test_a_baseline_that_fails_on_known_words_is_said_to():
    rows = [row("bc", 0.1), row("bc+cm", 0.9), row("bc", 0.6, object="cross"), row("bc+cm", 1, object="cross")]
    assert "also fails on demonstrated words, with 0.60 on “find cross”" in findings(rows)[1]

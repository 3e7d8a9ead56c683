import csv
import io

import pytest

from innerspeech.data.files import write_document
from innerspeech.experiments.reports.exports import to_latex
from innerspeech.experiments.reports.summaries import seeds_interval
from innerspeech.experiments.reports.tables import TextTable, scores_table


def row(cell, seed, wins, chance=0.2):
    trial = {"cell": cell, "condition": "bc", "seed": seed, "task": "lift", "object": "drum", "agent.lanes": 4}
    scores = {"episodes": 100, "reward": wins / 100, "interval": [0, 1], "failures": {"timeout": 100 - wins}}
    return trial | scores | {"normalized": None, "demonstrator_reward": None, "chance_reward": chance}


def test_the_csv_has_the_axes_and_the_interval_over_seeds_and_no_formula(cli, tmp_path):
    rows = [row('=1+1, "a"', seed, wins) for seed, wins in enumerate((50, 60, 70))]
    write_document(tmp_path / "results.json", {"rows": rows, "axes": ["agent.lanes"]})
    cli("report", tmp_path)
    (line,) = csv.DictReader(io.StringIO((tmp_path / "table.csv").read_text()))
    assert (line["cell"], line["agent.lanes"], line["seeds"]) == ('\'=1+1, "a"', "4", "3")
    numbers = [float(line[name]) for name in ("reward", "low", "high", "timeout")]
    assert numbers == pytest.approx([0.6, *seeds_interval([0.5, 0.6, 0.7], 100), 0.4])
    assert "0.60 (0.35--0.85)" in (tmp_path / "tables.tex").read_text()


def test_a_label_stays_text_in_latex():
    text = to_latex(TextTable(["", "50% of a_b"], [["[x] & \\input{y}", "−1"]]))
    assert r" & 50\% of a\_b \\" in text
    assert r"{[}x] \& \textbackslash{}input\{y\} & $-$1 \\" in text


def test_a_baseline_that_differs_between_cells_is_shown_as_a_span():
    table = scores_table([row("here", 0, 50), row("elsewhere", 0, 50, chance=0.0)])
    assert table.rows[-1] == ["chance", "", "0.00 to 0.20"]


def test_many_trials_are_pooled_into_held_out_and_known_words():
    wins = {"a": 10, "b": 30} | dict.fromkeys("cdefghi", 90)
    rows = [row("bc", 0, n, chance=n / 200) | {"object": word, "held_out": "a, b"} for word, n in wins.items()]
    table = scores_table(rows)
    assert table.header[2:] == ["lift held-out words", "lift known words"]
    # Wilson's intervals of 40 in 200, and of 630 in 700.
    assert table.rows == [["bc", "1", "0.20 (0.15–0.26)", "0.90 (0.88–0.92)"], ["chance", "", "0.10", "0.45"]]
    assert len(scores_table(rows[:8]).header) == 2 + 8

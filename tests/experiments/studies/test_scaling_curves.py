from innerspeech.experiments.config.stored import read_settings
from innerspeech.experiments.reports.figures import scaling_curves
from innerspeech.experiments.reports.tables import scaling_rows, scaling_table


def test_a_second_command_adds_to_the_curves(smoke, staged, cli, refusal):
    command = ("captioner", "scaling", "--preset", "smoke", "--out", staged, "--labels")
    (first,) = cli(*command, 1150, "--methods", "contrastive", "--json")
    assert read_settings(smoke / "captioner/quality.json").items() <= first.items()

    rows = cli(*command, 1150, "--methods", "supervised", "contrastive", "--json")
    assert rows[0] == first and [row["method"] for row in rows] == ["contrastive", "supervised"]
    assert rows[1]["log_probability"] != first["log_probability"]
    assert "| 1,150 | supervised |" in (staged / "scaling/tables.md").read_text()

    assert "captioner.batch was 16 and is now 8" in refusal(*command, 1150, "--captioner.batch", 8)
    assert "must be above 150" in refusal(*command, 150)
    assert scaling_rows(read_settings(staged / "scaling/results.json")["runs"]) == rows


def test_the_curves_show_means_and_every_seed_in_order():
    def row(labels, method, seed, score):
        rates = {"true_positive_rate": score, "false_positive_rate": 0.01, "narrator_true_positive_rate": 0.5}
        scores = dict.fromkeys(("color_object_accuracy", "cider_d", "bleu_4", "log_probability", "mean_words"), score)
        return {"labels": labels, "method": method, "seed": seed, "held_out": {"drum": rates}, **scores}

    rows = [row(900, "contrastive", 1, 0.6), row(900, "contrastive", 0, 0.4), row(900, "supervised", 0, 0.3)]
    rows.append(row(300, "contrastive", 0, 0.2))
    assert [(*line[:3], line[-2]) for line in scaling_table(rows).rows] == [
        ("300", "contrastive", "0.200", "0.40"),
        ("900", "supervised", "0.300", "0.60"),
        ("900", "contrastive", "0.500 (0.400, 0.600)", "1.00 (0.80, 1.20)"),
    ]
    for panel in scaling_curves(rows).axes:
        lines = {line.get_label(): line.get_xydata().tolist() for line in panel.lines}
        assert lines == {"supervised": [[900, 0.3]], "contrastive": [[300, 0.2], [900, 0.5]]}

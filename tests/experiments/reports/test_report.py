import json

from innerspeech.experiments.reports.findings import findings
from innerspeech.experiments.reports.tables import captioners_table


def test_a_run_s_report_opens_with_its_result_and_explains_its_conditions(smoke):
    page, results = (smoke / "report.html").read_text(), json.loads((smoke / "results.json").read_text())
    assert findings(results["rows"])[0] in page.partition("<h2>")[0]
    assert "<dt>bc+cm<dd>" in page and "<dt>reference" not in page


def test_a_study_tabulates_its_captioners_only_where_they_differ(smoke):
    quality = json.loads((smoke / "results.json").read_text())["captioner"]
    runs = [{"cell": cell, "seed": 0, "captioner": own} for cell, own in (("a", quality), ("b", quality), ("c", None))]
    assert captioners_table(runs) is None
    runs[1]["captioner"] = quality | {"cider_d": 7.0, "color_object_accuracy": 0.25}
    first, second = captioners_table(runs).rows
    assert (first[0], second[:3]) == ("a", ["b", "0.250", "7.00"])

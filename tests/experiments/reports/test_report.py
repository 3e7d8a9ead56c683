import json

from innerspeech.experiments.reports.findings import findings


def test_a_run_s_report_opens_with_its_result_and_explains_its_conditions(smoke):
    page, results = (smoke / "report.html").read_text(), json.loads((smoke / "results.json").read_text())
    assert findings(results["rows"])[0] in page.partition("<h2>")[0]
    assert "<dt>bc+cm<dd>" in page and "<dt>reference" not in page

import shlex

from innerspeech.benchmarks import waits
from innerspeech.benchmarks.waits import Stopwatch, Wait


def test_a_wait_follows_what_it_needs_and_begins_with_an_empty_cache(tmp_path, monkeypatch):
    note = "import os; c = os.environ['JAX_COMPILATION_CACHE_DIR']; log = open('../log', 'a');"
    note += (
        "print('{size}', os.path.exists('{given}/made'), os.path.exists(c), file=log); os.makedirs(c, exist_ok=True)"
    )
    first = Wait("first", shlex.join(["-c", "open('{out}/made', 'w')"]))
    second = Wait("second", shlex.join(["-c", note]), "few", "many", "first")
    monkeypatch.setattr(waits, "WAITS", {"first": first, "second": second, "bad": Wait("bad", "-c 'exit(\"No.\")'")})
    monkeypatch.setattr(waits, "_IMAGES", ())
    stopwatch = Stopwatch(tmp_path / "work")
    assert stopwatch.measure("second").keys() == {"title", "small", "large", "cold", "warm", "warm_large"}
    assert (tmp_path / "log").read_text().splitlines() == ["few True False", "few True True", "many True True"]
    assert stopwatch.measure("bad")["skipped"].endswith("failed: No.")

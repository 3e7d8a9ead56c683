import sys
import threading
from importlib.machinery import ModuleSpec

import pytest

from innerspeech.experiments.runtime.overlap import is_called_off, side_by_side
from innerspeech.experiments.runtime.progress import progress, say
from innerspeech.experiments.runtime.provenance import provenance


@pytest.mark.parametrize(
    ("module", "program"),
    [("examples.optional.detector", "python -m examples.optional.detector"), ("submitit.core._submit", "innerspeech")],
)
def test_a_result_names_the_command_that_makes_it_again(monkeypatch, module, program):
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", ModuleSpec(module, None), raising=False)
    monkeypatch.setattr(sys, "argv", ["anything.py", "compare", "my agent"])
    assert provenance()["command"] == f"{program} compare 'my agent'"


def test_both_pieces_of_work_run_at_once():
    meeting = threading.Barrier(2, timeout=20)
    side_by_side(meeting.wait, meeting.wait)
    assert not meeting.broken and not is_called_off()


def test_a_failure_stops_the_work_beside_it_and_is_the_one_that_is_raised():
    begun = threading.Event()

    def endless():
        with progress("Working", 10) as advance:
            while True:
                begun.set()
                advance(0)

    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda: begun.wait() / 0, endless)
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda: None, lambda: 1 / 0)
    assert not is_called_off()


def test_a_name_is_printed_as_it_is(capsys):
    say("cell a:b:c [red]:100:")
    assert capsys.readouterr().err == "cell a:b:c [red]:100:\n"

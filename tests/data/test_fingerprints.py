import importlib
import sys

import pytest

from innerspeech.data.fingerprints import code_fingerprint

SOURCE = """
import functools

SCALE, calls = 2, 0

def helper(x):
    return x + 1

def describe(x, mood="calm"):
    global calls
    calls += 1
    return [helper(each) * SCALE for each in x]

class Describer:
    def __call__(self, x):
        return describe(x)

bound, instance = functools.partial(describe, mood="glad"), Describer()
"""


def fingerprints(source):
    """As typed at a prompt, where there is no file to read the source from."""
    module = {"__name__": "mine"}
    exec(source, module)
    module["describe"]([1] * len(source))
    return [code_fingerprint(module[name]) for name in ("describe", "bound", "instance")]


@pytest.mark.parametrize(
    ("old", "new"), [("x + 1", "x + 3"), ("= 2, 0", "= 3, 0"), ("calm", "wild"), ("* SCALE", "+ SCALE")]
)
def test_an_edit_to_anything_that_is_used_shows(old, new):
    assert set(fingerprints(SOURCE)).isdisjoint(fingerprints(SOURCE.replace(old, new)))


def test_state_and_unused_code_do_not():
    assert fingerprints(SOURCE) == fingerprints(SOURCE.replace("= 2, 0", "= 2, 7") + "def other(): pass")


PROJECT = {
    "lab/__init__.py": "",
    "lab/settings.py": "DIM = 1",
    "lab/late.py": "LATE = 1",
    "lab/plugin.py": "PLUG = 1",
    "helper.py": "import deeper",
    "deeper.py": "DEEP = 1",
    "unused.py": "UNUSED = 1",
    "lab/world.py": """
import importlib, numpy, helper
from . import settings
SHAPES = {"dot": 1}
class World:
    @property
    def verb(self):
        from lab.late import LATE
        return importlib.import_module(f"lab.{'plugin'}")
def speaker(prompt):
    calls = 0
    def speak(images):
        nonlocal calls
        calls += 1
        return prompt
    return speak
""",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes the project, and imports it as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] in ("lab", "helper", "deeper", "unused")]:
            del sys.modules[name]

    def load(edited=None):
        forget()
        (tmp_path / "lab").mkdir(exist_ok=True)
        for name, text in PROJECT.items():
            (tmp_path / name).write_text(text.replace("1", "2") if name == edited else text)
        importlib.invalidate_caches()
        return importlib.import_module("lab.world")

    yield load
    forget()


@pytest.mark.parametrize("file", ["lab/world.py", "lab/settings.py", "lab/late.py", "lab/plugin.py", "deeper.py"])
def test_an_edit_to_any_file_that_is_imported_shows(load, file):
    assert code_fingerprint(load().World) != code_fingerprint(load(file).World)


def test_other_files_and_what_has_run_so_far_do_not(load):
    before, world = code_fingerprint(load().World), load("unused.py").World
    importlib.import_module("unused")
    assert world().verb.PLUG and code_fingerprint(world) == before


def test_a_closure_counts_by_its_constants_and_not_its_state(load):
    speaker = load().speaker
    (used := speaker("a"))([])
    assert code_fingerprint(used) == code_fingerprint(speaker("a")) != code_fingerprint(speaker("b"))

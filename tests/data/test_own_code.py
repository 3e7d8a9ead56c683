import pytest

from innerspeech.data.own_code import code_fingerprint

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

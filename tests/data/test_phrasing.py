import pytest

from innerspeech.data.phrasing import phrasing_of, unknown_object

PICKING = ["pick up the cube", "pick up the ball", "pick up the red ball", "pick up the red cube"]
PUTTING = ["put the cube in the bowl", "put the ball in the bowl", "grab the ball please", "lift the cube"]
CAPTIONS = ["there is a duck and a cube", "i can see a ball", "a duck"]


@pytest.mark.parametrize(
    ("tasks", "captions", "text", "refused"),
    [
        (PICKING, CAPTIONS, "pick up the knife", ["knife"]),
        (PICKING, CAPTIONS, "pick up a knife", ["knife"]),
        (PICKING, CAPTIONS, "pick up the red knife", ["knife"]),
        (PICKING, CAPTIONS, "knife", ["knife"]),
        (PICKING, CAPTIONS, "please pick up the duck", []),
        (PICKING, CAPTIONS, "fetch the shiny red cube now", []),
        (PICKING, CAPTIONS, "pick up the cube from the table", []),
        (PICKING[:1], [], "pick up the knife", ["knife"]),
        (PICKING[:1], [], "kindly pick up the cube", []),
        (PUTTING, [], "put the knife in the bowl", ["knife"]),
        (PUTTING, [], "put the knife beside the bowl", ["knife"]),
        (PUTTING, CAPTIONS, "grab the knife please", ["knife"]),
        (PUTTING, CAPTIONS, "robot put the little duck in the bowl", []),
        (["wave", "turn left"], [], "please wave", []),
    ],
)
def test_only_an_unknown_word_in_the_object_s_place_counts(tasks, captions, text, refused):
    phrasing = phrasing_of([task.split() for task in tasks], [caption.split() for caption in captions])
    unknown = set(text.split()) - set(" ".join([*tasks, *captions]).split())
    assert unknown_object(phrasing, text.split(), unknown, ()) == refused


def test_silence_is_known_only_if_a_demonstration_had_it():
    assert [phrasing_of(texts, []).silence for texts in ([["go"]], [["go"], []])] == [False, True]

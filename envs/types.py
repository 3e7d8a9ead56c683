"""How a step leaves an episode."""

RUNNING, SUCCESS, WRONG_OBJECT, WRONG_WORDS, TIMEOUT = range(5)
OUTCOMES = ("running", "success", "wrong_object", "wrong_words", "timeout")

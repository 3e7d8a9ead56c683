"""Stored models compute what they did. `make_format_2.py` recorded their logits, with release 48c95a7."""

import json
import pkgutil
from pathlib import Path

import dm_env
import jax
import numpy as np
import pytest

from innerspeech.data.errors import InputError
from innerspeech.experiments import load_agent
from innerspeech.experiments.training.describing import greedy_captions
from innerspeech.experiments.training.models import TrainedCaptioner
from innerspeech.experiments.words.lexicon import learned_maps
from innerspeech.experiments.words.opening import open_agent

pytestmark = pytest.mark.usefixtures("released", "unoptimised")

RECORDED = dict(np.load(Path(__file__).with_name("logits.npz")))
MAPS, UNFINISHED = RECORDED.pop("learned maps"), RECORDED.pop("unfinished")


def logits_of(folder):
    return pkgutil.resolve_name("logits:logits_of")(Path(folder))


@pytest.mark.parametrize("folder", [name for name in RECORDED if name != "run/agent-bc"])
def test_a_model_has_the_logits_that_it_had(folder):
    np.testing.assert_allclose(logits_of(folder), RECORDED[folder], atol=2e-3, rtol=2e-3)


def test_a_stored_network_that_only_lies_in_the_current_folder_opens_once_it_is_vouched_for(monkeypatch, cli):
    monkeypatch.delenv("PYTHONPATH")
    with pytest.raises(InputError, match="innerspeech vouch agents/own"):
        open_agent("agents/own")
    cli("vouch", "agents/own")
    np.testing.assert_allclose(logits_of("agents/own"), RECORDED["agents/own"], atol=2e-3, rtol=2e-3)


def test_a_learner_s_word_points_where_it_did():
    model = open_agent("agents/learner")
    images = pkgutil.resolve_name("logits:inputs")(model, 5)[0][0]
    maps = jax.jit(lambda params: learned_maps(model.recognizer_module, params, images, True))(model.params)
    np.testing.assert_allclose(maps[:, 0], MAPS, atol=2e-3)


def test_an_unfinished_training_opens_as_the_agent_that_it_had_become():
    model, finished = open_agent("run/agent-bc"), open_agent("finished/agent-bc")
    assert (model.digest, model.vocabulary, model.policy) == (finished.digest, finished.vocabulary, finished.policy)
    model.save(Path("saved"))
    np.testing.assert_allclose(logits_of("saved"), UNFINISHED, atol=2e-3, rtol=2e-3)
    origin = open_agent("format-1/run/agent-bc").origin
    assert (origin.condition, origin.held_out, origin.stopped_at_update) == ("bc", ("drum",), 2)


def test_an_unfinished_training_says_what_it_needs_beside_it():
    Path("run/demonstrations").rename("elsewhere")
    with pytest.raises(InputError, match="Put their folders, or links to them, beside it"):
        load_agent("run/agent-bc")


@pytest.mark.parametrize("folder", ["agents/learner", "agents/own", "format-1/minari/agent", "format-1/run/agent-bc"])
def test_an_agent_acts(folder):
    actor = load_agent(Path(folder))
    text = actor.model.vocabulary.words[-1]
    action = actor.act(dm_env.restart({"image": np.zeros((48, 64, 3), np.uint8), "text": text}))
    assert set(action) == {"move", "turn", "look", "hand", "text"}


def test_a_captioner_captions():
    model = TrainedCaptioner.load(Path("format-1/run/captioner"))
    (caption,) = greedy_captions(model, np.zeros((1, 48, 64, 3), np.uint8))
    assert set(caption.split()) <= set(model.vocabulary.words)


def test_a_retired_network_is_not_trained(refusal):
    assert "retired" in refusal("learner", "train", "agents/parsing", "--out", "new")
    assert not Path("new").exists()


@pytest.mark.parametrize("field", ["network.longest_memory", "acting.temperature", "uncaptioned"])
def test_a_current_card_is_never_filled_from_the_defaults(field):
    open_agent("agents/parsing").save(Path("saved"))
    card = json.loads(Path("saved/agent.json").read_text())
    group, _, name = field.rpartition(".")
    del card.get(group, card)[name]
    Path("saved/agent.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match=f"lacks {field}"):
        open_agent("saved")

"""The whole experiment in the example's environment, and what becomes of its stages when things change."""

import json
import re
import shutil
import sys

import jax
import numpy as np
import pytest

from innerspeech.data.batches import AgentBatches, with_frames
from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.errors import InputError
from innerspeech.data.table import Table
from innerspeech.envs import Request
from innerspeech.experiments import (
    AgentLossConfig,
    DemonstrationConfig,
    NetworkConfig,
    Runtime,
    explain,
    load_agent,
    preset,
    reproduce,
)
from innerspeech.experiments.commands.run import Reproduce
from innerspeech.experiments.config.presets import PRESETS
from innerspeech.experiments.config.schema import Experiment
from innerspeech.experiments.config.settings import changed
from innerspeech.experiments.datasets.collection import collect
from innerspeech.experiments.reproduction.pipeline import Pipeline
from innerspeech.experiments.runtime.workspace import Workspace
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.training.inner_speech import words_of
from innerspeech.experiments.words.opening import open_agent

pytestmark = [pytest.mark.usefixtures("unoptimised", "shapes"), pytest.mark.slow]

# The recipe, with less of everything.
OPTIONS = [
    *("--environment", "own_environment:Shapes", "--demonstrations.held-out", "ring", "dot"),
    *("--evaluation.known", "cross", "--evaluation.episodes", "60"),
    *("--demonstrations.episodes", "600", "--demonstrations.episodes-per-shard", "250"),
    *("--captions.count", "300", "--captions.novel", "40"),
    *("--captioner.optimizer.updates", "200", "--agent.optimizer.updates", "200"),
    *("--captioner.network.vision-width", "24", "--agent.network.vision-width", "24"),
]
FINISHED = {}
PRELUDE = """
from own_environment import *
CANVAS = np.ones((1, 8, 24, 3), np.uint8)
def each(episodes, **changes):
    return [episode._replace(**changes) for episode in episodes]
"""


@pytest.fixture
def run(cli, tmp_path, tmp_path_factory):
    """A copy of a finished run."""
    if not FINISHED:
        folder = tmp_path_factory.mktemp("shapes")
        cli("reproduce", *OPTIONS, "--out", folder)
        FINISHED["folder"] = folder
    return shutil.copytree(FINISHED["folder"], tmp_path / "run")


def rewards(results):
    return {(row["condition"], row["object"]): row["reward"] for row in results["rows"]}


def results_of(run):
    return json.loads((run / "results.json").read_text())


def test_the_held_out_word_is_learned_from_inner_speech_alone(run, cli):
    results = results_of(run)
    found = rewards(results)
    assert min(found.pop(("bc", "ring")), found.pop(("bc", "dot"))) < 0.6  # one may be found by elimination
    assert min(found.values()) > 0.9
    assert {(row["environment"], row["held_out"]) for row in results["rows"]} == {
        ("own_environment:Shapes", "ring, dot")
    }
    assert results["audit"]["held_out"]["ring"]["captions"] == 40
    row = cli("evaluate", run / "agent-bc+cm", "--episodes", 60, "--json")
    assert (row["task"], row["object"], row["reward"]) == ("find", "ring", found["bc+cm", "ring"])


def test_a_run_resumes_from_the_config_that_it_began_with(run, cli, monkeypatch):
    before = results_of(run)
    monkeypatch.setitem(PRESETS, "transfer", {"agent.lanes": 6})
    shutil.rmtree(run / "agent-bc")
    (run / "results.json").unlink()
    assert len(cli("reproduce", "--out", run, "--conditions", "bc+cm", "--json")["rows"]) == 3
    after = cli("reproduce", "--out", run, "--json")
    assert (after["rows"], after["config"]) == (before["rows"], before["config"])


def test_an_environment_alone_gives_the_recipe_with_its_own_words_and_amounts(own_module):
    own_module(
        "from own_environment import *\n"
        "class Long(Shapes):\n"
        "    def demonstrate(self, request, numbers):\n"
        "        return [Demonstration(np.zeros((45, 192, 256, 3), 'u1'), [], [], [])] * len(numbers)\n"
    )
    short, long = (Reproduce.defaults(["--environment", name]).experiment for name in ("mine:Shapes", "mine:Long"))
    assert (short.demonstrations.held_out, short.evaluation.known) == (("bar", "slash"), ("cross", "ring"))
    assert (short.agent.network, short.agent.losses) == (NetworkConfig(), AgentLossConfig())
    assert [(c.demonstrations.episodes, c.agent.network.cell_size) for c in (short, long)] == [(8000, 8), (1000, 16)]


def test_a_study_takes_the_domain(cli, tmp_path):
    (tmp_path / "one.toml").write_text('cells = [{ condition = "bc" }]')
    (study,) = cli("ablate", tmp_path / "one.toml", *OPTIONS, "--out", tmp_path / "out", "--json")["studies"]
    assert rewards(study)["bc", "cross"] > 0.9
    assert "find cross" in (tmp_path / "out/one/tables.md").read_text()


def truncate(path):
    path.write_bytes(path.read_bytes()[:150])


def reword(path):
    path.write_text(path.read_text().replace("a cross", "one cross", 1))


@pytest.mark.parametrize(
    ("name", "harm", "finding"),
    [
        ("agent-bc/stage.json", lambda path: path.unlink(), "has no stage.json"),
        ("agent-bc/stage.json", truncate, "is damaged"),
        ("agent-bc/weights.safetensors", lambda path: path.unlink(), "missing, truncated or damaged"),
        ("agent-bc/agent.json", truncate, "is damaged"),
        ("captioner/examples/00000.npy", truncate, "truncated"),
        ("captioner/quality.json", truncate, "is damaged"),
        ("captions/captions.json", truncate, "is damaged"),
        ("demonstrations/steps/table.json", truncate, "is damaged"),
        ("inner-speech/00000.npy", truncate, "truncated"),
    ],
)
def test_the_advice_for_a_damaged_stage_works_and_keeps_the_others(run, cli, refusal, name, harm, finding):
    before, kept = results_of(run), (run / "agent-bc+cm/weights.safetensors").stat().st_mtime_ns
    harm(run / name)
    message = refusal("reproduce", *OPTIONS, "--out", run)
    assert finding in message
    advice = re.split("[Dd]elete", message)[-1].replace(" it and ", f" {run / name} and ")
    for path in re.findall(rf"{re.escape(str(run))}/([^\s,]+)", advice):
        shutil.rmtree(run / path) if (run / path).is_dir() else (run / path).unlink()
    assert cli("reproduce", *OPTIONS, "--out", run, "--json")["rows"] == before["rows"]
    assert (run / "agent-bc+cm/weights.safetensors").stat().st_mtime_ns == kept


def test_edited_captions_stop_the_reuse_of_what_was_trained_on_them(run, refusal):
    reword(run / "captions/captions.json")
    assert "captioner was made before a change to its captions" in refusal("reproduce", *OPTIONS, "--out", run)


def test_scores_of_other_weights_are_not_reused(run, cli):
    before = results_of(run)
    shutil.copy(next(run.glob("agent-bc+cm/scores-*.json")), run / "agent-bc")
    assert cli("reproduce", *OPTIONS, "--out", run, "--json")["rows"] == before["rows"]


def test_a_changed_setting_names_every_stage_in_the_way(run, refusal):
    message = refusal("reproduce", *OPTIONS, "--captioner.batch", 8, "--out", run)
    assert f"delete {run / 'captioner'} and {run / 'inner-speech'} and {run / 'agent-bc+cm'} to" in message


def test_a_diverged_run_is_not_published_and_the_advice_works(run, cli, refusal):
    before = results_of(run)
    shutil.rmtree(run / "agent-bc")
    message = refusal("reproduce", *OPTIONS, "--conditions", "bc", "--agent.optimizer.learning-rate", 5, "--out", run)
    assert "diverged" in message and f"Delete {run / 'agent-bc'}," in message
    assert not (run / "agent-bc/agent.json").exists()
    shutil.rmtree(run / "agent-bc")
    assert cli("reproduce", *OPTIONS, "--out", run, "--json")["rows"] == before["rows"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("def demonstrate(self, r, n): return super().demonstrate(r._replace(held_out=()), n)", "names the ring"),
        ("def involves(self, word, scenes): return {'touches': scenes[:, 0] == 1}", "touches the ring"),
        ("def demonstrate(self, r, n): return super().demonstrate(r, n[1:])", "one episode for each"),
        ("def describe(self, scenes, rng): return ['a dot']", "one string for each scene"),
        ("actions = {'place': (0, 1)}", "whole numbers within"),
        ("def demonstrate(self, r, n): return each(super().demonstrate(r, n), instructions=['a ringlet'])", "may be"),
        ("def demonstrate(self, r, n): return each(super().demonstrate(r, n), rewards=float('nan'))", "a reward is"),
        ("def demonstrate(self, r, n): return each(super().demonstrate(r, n), images=CANVAS)", "the same frame"),
        ("words = ['dot']", "no word 'ring'"),
        ("tasks = ()", "lacks the attribute tasks"),
    ],
)
def test_a_faulty_domain_is_explained(own_module, refusal, tmp_path, change, cause):
    own_module(f"{PRELUDE}class Faulty(Shapes):\n    {change}\n")
    assert cause in refusal("reproduce", *OPTIONS, "--environment", "mine:Faulty", "--out", tmp_path / "out")


def test_frames_are_kept_as_they_were_when_a_domain_gave_them(own_module, shapes, tmp_path):
    reusing = own_module(
        f"{PRELUDE}class Mine(Shapes):\n"
        "    def demonstrate(self, request, numbers):\n"
        "        for episode in super().demonstrate(request, numbers):\n"
        "            CANVAS[:] = episode.images\n"
        "            yield episode._replace(images=[CANVAS[0]])\n"
    ).Mine()
    for domain, name in ((reusing, "reusing"), (shapes, "plain")):
        collect(domain, DemonstrationConfig(("ring",), episodes=20), 0, tmp_path / name)
    assert Demonstrations(tmp_path / "reusing").digest() == Demonstrations(tmp_path / "plain").digest()


def test_after_an_edit_to_the_narrator_the_demonstrations_can_be_vouched_for(own_module, cli, tmp_path):
    def pipeline(article):
        describe = f"def describe(self, *given): return ['{article}' + t[1:] for t in super().describe(*given)]"
        own_module(f"{PRELUDE}class Mine(Shapes):\n    {describe}")
        changes = {"environment": "mine:Mine", "demonstrations": {"held_out": ["ring"], "episodes": 200}}
        return Pipeline(changed(Experiment(), changes | {"captions": {"count": 9, "novel": 1}}), Workspace(tmp_path))

    assert pipeline("a").source.captions[0].text.startswith("a ")
    shard = tmp_path / "demonstrations/steps/00000.npy"
    made = shard.stat().st_mtime_ns
    for stage, mend in (("demonstrations", lambda path: cli("vouch", path)), ("captions", shutil.rmtree)):
        with pytest.raises(InputError, match=f"{stage} was made before a change to the code of mine:Mine"):
            assert pipeline("one").source.captions
        mend(tmp_path / stage)
    assert pipeline("one").source.captions[0].text.startswith("one ") and shard.stat().st_mtime_ns == made
    with pytest.raises(InputError, match="change to the code"):
        assert pipeline("some").demonstrations


@pytest.mark.parametrize("stride", [1, 2])
def test_a_frame_is_trained_with_its_own_inner_speech(run, stride):
    data, speech = Demonstrations(run / "demonstrations"), Table(run / "inner-speech")
    vocabulary, shapes = words_of(speech)[0], sys.modules["own_environment"].SHAPES
    batch = with_frames(
        AgentBatches(data, speech, vocabulary.encode(data.texts, 4), 2, 8, 8, stride, 0)(3), data.frames.take
    )
    truthful = []
    for image, tokens in zip(batch.image.reshape(-1, 8, 24, 3), batch.caption.reshape(64, -1), strict=True):
        named = shapes.get(vocabulary.decode(tokens).removeprefix("a "))
        truthful.append(any(np.array_equal(place > 0, named) for place in np.hsplit(image[..., 0], 3)))
    assert np.mean(truthful) > 0.9  # another frame's caption is true of 0.6


def weakest(cli, run):
    return {each["word"]: each["weakest"] for each in cli("explain", run, "--json")["words"]}


def test_a_run_that_transfers_has_no_weak_link_and_its_report_says_so(run, cli):
    assert weakest(cli, run) == {"ring": None, "dot": None, "cross": None}
    for page in ("report.html", "explanation.html"):
        assert "Every check of “ring” passed" in (run / page).read_text()
    (ring,) = explain(run, "ring")["words"]
    assert (ring["captions"]["count"], ring["policy"]["episodes"]) == (40, 40)
    assert ring["inner speech"]["precision"] > 0.9 > 0.2 > ring["grounding"]["by_object"]["dot"]


@pytest.mark.parametrize(
    ("options", "link"), [(("--captions.novel", 0), "captions"), (("--captioner.optimizer.updates", 1), "inner speech")]
)
def test_a_link_that_is_broken_in_training_is_named(cli, tmp_path, options, link):
    cli("reproduce", *OPTIONS, "--conditions", "bc+cm", *options, "--out", tmp_path)
    assert [weakest(cli, tmp_path)[word] for word in ("ring", "dot")] == [link] * 2


def test_an_agent_without_inner_speech_is_told_so(run, cli):
    shutil.rmtree(run / "agent-bc+cm")
    assert weakest(cli, run) == {"ring": "inner speech", "dot": "inner speech", "cross": None}


@pytest.mark.parametrize("harm", ["points at nothing", "points at the cross", "policy"])
def test_a_link_that_is_broken_in_the_weights_is_named(run, cli, harm):
    model = open_agent(run / "agent-bc+cm")
    params, (ring, cross) = jax.tree.map(np.array, model.params), map(model.vocabulary.words.index, ("ring", "cross"))
    words = params["grounder"]["embedding"]
    if harm == "policy":
        params["movement_head"]["kernel"][:] = 0
    else:
        words[ring] = words[cross] * (harm == "points at the cross")
    model.trained(params).save(run / "agent-bc+cm")
    assert weakest(cli, run)["ring"] == ("policy" if harm == "policy" else "grounding")
    assert "data:image/gif" in (run / "explanation.html").read_text()


def test_a_heat_map_is_high_where_the_word_s_shape_is(run, shapes):
    episodes = list(shapes.demonstrate(Request((), 1, "evaluation", 0, 1), range(40)))
    actor, images = load_agent(run / "agent-bc+cm"), np.concatenate([episode.images for episode in episodes])
    is_ring = np.concatenate([episode.scenes for episode in episodes])[:, None, :3] == shapes.words.index("ring")
    assert ((actor.heat("find the ring", images) > 0.5) == is_ring).mean() > 0.95
    np.testing.assert_allclose(actor.heat("ring", images[3]), actor.heat("ring", images)[3], atol=1e-5)


SPEAKER = """
from own_environment import *
ASKED = []
def speak(images):
    ASKED.extend(images)
    places = [np.hsplit(image[..., 0] > 0, 3)[number % 3] for number, image in enumerate(images)]
    return [f"a {name}" for place in places for name, shape in SHAPES.items() if (shape == place).all()]
"""


def test_a_function_captions_a_few_frames_for_the_whole_experiment(own_module, tmp_path):
    mine, rows = own_module(SPEAKER), []
    changes = {"demonstrations.episodes": 600, "evaluation.episodes": 60, "conditions": ["bc+cm"]}
    changes |= {f"{name}.optimizer.updates": 200 for name in ("agent", "captioner")}

    def experiment(novel):
        captions = {"function": "mine:speak", "count": 300, "novel": novel}
        return preset(environment=mine.Shapes, changes=changes | {"captions": captions})

    with pytest.raises(InputError, match="of the function's 300 captions name the bar"):
        reproduce(experiment(150), tmp_path / "run")
    results = reproduce(experiment(30), tmp_path / "run", Runtime(on_metrics=lambda *row: rows.append(row)))
    assert len(mine.ASKED) == 300 and results["audit"]["held_out"]["bar"]["captions"] == 30
    assert min(rewards(results).values()) > 0.8
    stored = [(name, row) for name in ("captioner", "agent-bc+cm") for row in read_curves(tmp_path / "run" / name)]
    assert [(name, {"format": 1} | row) for name, row in rows] == stored

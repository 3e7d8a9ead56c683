import io
import json
import os
import random
import re
import shutil
import signal
from pathlib import Path

import jax
import pytest
import submitit

from innerspeech.data.errors import InputError
from innerspeech.data.files import write_document
from innerspeech.envs.house.kinds import built_in_kinds
from innerspeech.experiments.cli import main
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.config.schema import Cluster
from innerspeech.experiments.reports.figures import outcome_bars
from innerspeech.experiments.reports.summaries import seeds_interval
from innerspeech.experiments.scoring.intervals import wilson_interval
from innerspeech.experiments.studies.ablation import Sweep
from innerspeech.experiments.studies.grids import built_in_names, own_preset, read_study
from innerspeech.experiments.studies.workers import VISIBLE_GPUS, submit


def test_workers_share_stages_go_on_past_a_failure_and_resume(smoke, staged, tmp_path, cli, innerspeech):
    out, study = staged, tmp_path / "mine.toml"
    study.write_text('cells = [{label = "<i>|$x^"}, {condition = "bc"}, {inner_speech.source = "narrator"}]')
    command = ["ablate", str(study), "--preset", "smoke", "--out", str(out)]
    (weights,) = out.glob("stages/agent-bc-*/weights.safetensors")
    weights.rename(tmp_path / "weights")

    run = innerspeech(*command, "--cluster.executor", "local")
    assert run.returncode == 1 and "Failed: mine: bc, seed 0:" in run.stderr, run.stderr
    results = json.loads((out / "mine/results.json").read_text())
    assert [run["cell"] for run in results["failed"]] == ["bc"]
    assert results["rows"][-1]["command"].startswith("innerspeech ablate ")
    assert [row["captioner"] for row in results["rows"]] == ["contrastive"] * 4 + ["narrator"] * 4
    assert len(list(out.glob("stages/demonstrations-*"))) == len(list(out.glob("stages/captioner-*"))) == 1
    assert [run["done"] for run in cli(*command, "--dry-run", "--json")["runs"]] == [True, False, True]

    (tmp_path / "weights").rename(weights)
    (results,) = cli(*command, "--json")["studies"]
    assert not results["failed"] and len(results["rows"]) == 12
    assert all({"commit", "command", "config"} <= set(run) for run in results["runs"])
    reproduced = {row["params_sha256"] for row in json.loads((smoke / "results.json").read_text())["rows"]}
    assert reproduced < {row["params_sha256"] for row in results["rows"]}

    (tmp_path / "rows/mine").mkdir(parents=True)
    shutil.copy(out / "mine/results.json", tmp_path / "rows/mine")
    cli("report", tmp_path / "rows")
    for name in ("mine/figure.png", "mine/tables.md", "summary.html"):
        assert (tmp_path / "rows" / name).read_bytes() == (out / name).read_bytes()
    assert "&lt;i&gt;|$x^" in (out / "summary.html").read_text()
    assert r"| \<i\>\|$x^ |" in (out / "mine/tables.md").read_text()

    shutil.rmtree(out / "stages")
    assert all(run["done"] for run in cli(*command, "--dry-run", "--json")["runs"])
    assert cli(*command, "--json")["studies"] == [results]
    assert [path.name for path in (out / "stages").iterdir()] == ["runs"]


def test_a_cell_may_end_with_the_captioner(staged, tmp_path, cli):
    (study := tmp_path / "mine.toml").write_text('cells = [{label = "alone", condition = "captioner"}]')
    agents = set(staged.glob("stages/agent-*"))
    assert "| alone |" in cli("ablate", study, "--preset", "smoke", "--out", staged)
    assert set(staged.glob("stages/agent-*")) == agents
    assert (staged / "mine/table.csv").read_text().splitlines()[1].startswith("alone,")


@pytest.mark.parametrize("name", built_in_names())
def test_a_dry_run_lists_every_run_of_a_built_in_study_and_writes_nothing(name, cli, tmp_path, monkeypatch, encoder):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, revision: encoder / file)
    monkeypatch.chdir(Path(__file__).parents[3])  # where the examples are
    listed = cli("ablate", name, "--dry-run", "--json", "--out", tmp_path / "out")["runs"]
    declared = read_study(name, preset(own_preset(name) or "standard")).runs
    assert [(run["cell"], run["seed"], run["done"]) for run in listed] == [
        (cell, c.seed, False) for cell, c in declared
    ]
    assert not (tmp_path / "out").exists()


def test_runs_go_in_the_order_of_their_seeds(tmp_path, monkeypatch):
    seeds = []
    monkeypatch.setattr(Sweep, "_carry_out", lambda _, config: seeds.append(config.seed))
    Sweep([read_study(name, preset("smoke")) for name in ("losses", "objects")], tmp_path).run()
    assert seeds == [0] * 6 + [1] * 4 + [2] * 4


def test_a_worker_does_not_pile_up_compiled_programs(tmp_path, monkeypatch):
    kept, loaded = [], []

    def carry_out(*_):
        kept.append(jax.jit(lambda: len(kept)))
        kept[-1]()
        loaded.append(len(jax.devices()[0].client.live_executables()))

    monkeypatch.setattr(Sweep, "_carry_out", carry_out)
    Sweep([read_study("contrastive", preset("smoke"))], tmp_path).run()
    assert len(loaded) > 2 and loaded[-1] <= loaded[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_grid_multiplies_the_cells(tmp_path, encoding):
    text = (
        'seeds = [4, 5]\r\ncells = [{label = "é", seeds = [4]}, {condition = "bc"}]\r\n[grid]\r\nagent.lanes = [2, 6]'
    )
    (tmp_path / "grid.toml").write_bytes(text.encode(encoding))
    runs = read_study(str(tmp_path / "grid.toml"), preset("smoke")).runs
    assert [(cell, c.conditions[0], c.agent.lanes, c.seed) for cell, c in runs] == [
        ("é, agent.lanes = 2", "bc+cm", 2, 4),
        ("é, agent.lanes = 6", "bc+cm", 6, 4),
        *((f"bc, agent.lanes = {lanes}", "bc", lanes, seed) for lanes in (2, 6) for seed in (4, 5)),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs cells, a grid, or both"),
        ("cells = [", "grid.toml: "),
        ("cell = []", "no field cell"),
        ("cells = [3]", "must be a table"),
        ("grid.agent.lanes = 4", "agent.lanes must be a list"),
        ("grid.agent.lane = [4]", "no setting agent.lane"),
        ("grid.agent.lanes = [0]", "at least 1"),
        ("grid.agent.lanes = [1979-05-27]", "must be a valid integer"),
        ("grid.condition = ['rl']", "'reference', not 'rl'"),
        ("grid.seed = [1, 2]", "use seeds"),
        ("cells = [{}, {}]", "comes twice"),
    ],
)
def test_a_bad_study_is_explained(tmp_path, text, cause):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(cause)):
        read_study(str(tmp_path / "grid.toml"), preset("smoke"))


def test_the_other_objects_are_those_that_the_seed_draws():
    others = [kind.name for kind in built_in_kinds() if kind.portable and kind.name not in ("drum", "teddy bear")]
    ((_, config),) = read_study("objects", preset("smoke")).runs
    assert list(config.demonstrations.held_out[1:]) == random.Random(2022).sample(others, 2)


def test_the_interval_covers_both_the_seeds_and_the_episodes():
    half = 4.3027 * 0.1 / 3**0.5  # Student's t with two degrees of freedom
    assert seeds_interval([0.4, 0.5, 0.6], 1000) == pytest.approx((0.5 - half, 0.5 + half), abs=1e-4)
    assert list(seeds_interval([0.0, 0.0, 0.0], 1000)) == wilson_interval(0, 1000)


def test_damaged_results_are_named(refusal, tmp_path):
    assert "no results" in refusal("report", tmp_path)
    (tmp_path / "results.json").write_text('{"format": 1, "rows": [{"reward": 1}]}')
    assert "results.json is damaged" in refusal("report", tmp_path)
    (tmp_path / "results.json").unlink()
    write_document(tmp_path / "mine/quality.json", {"best_constant": {}})
    assert "mine/quality.json is damaged" in refusal("report", tmp_path)
    write_document(tmp_path / "objects/results.json", {"rows": [], "runs": [{"seed": 0}]})
    assert "objects/results.json is damaged" in refusal("ablate", "objects", "--dry-run", "--out", tmp_path)


@pytest.mark.parametrize("gpus", [None, "2,3"])
def test_local_workers_see_the_gpus_that_the_command_sees(gpus, tmp_path, monkeypatch):
    monkeypatch.delenv(VISIBLE_GPUS, raising=False)
    if gpus:
        monkeypatch.setenv(VISIBLE_GPUS, gpus)
    seen = tmp_path / "seen"
    (job,) = submit(lambda: seen.write_text(str(os.getenv(VISIBLE_GPUS))), Cluster("local", workers=1), tmp_path)
    job.result()
    assert seen.read_text() == str(gpus)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux assigns cores")
def test_local_workers_divide_the_cores(tmp_path, monkeypatch):
    cores = os.sched_getaffinity(0)

    def note_cores():
        (tmp_path / f"{os.getpid()}.cores").write_text(json.dumps(list(os.sched_getaffinity(0))))

    for job in submit(note_cores, Cluster("local", workers=2), tmp_path):
        job.result()
    first, second = (set(json.loads(path.read_text())) for path in tmp_path.glob("*.cores"))
    assert first | second == cores == os.sched_getaffinity(0)
    assert first.isdisjoint(second) or len(cores) == 1


def test_a_terminal_without_a_label_s_letters_gets_escapes(monkeypatch, tmp_path):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", terminal)
    assert main(["ablate", "control", "--dry-run", "--out", str(tmp_path)]) == 0
    assert rb"\u2212Teddy +CM" in terminal.buffer.getvalue()


def test_a_figure_tells_an_unscored_object_from_a_score_of_zero():
    row = {"seed": 0, "task": "lift", "episodes": 10, "reward": 0.0, "normalized": 0.0, "failures": {"timeout": 10}}
    figure = outcome_bars([row | {"condition": name, "object": name} for name in ("mug", "robot")])
    marks = [[(text.get_text(), text.get_position()[1]) for text in panel.texts] for panel in figure.axes]
    assert marks == [[("not scored", 1)], [("not scored", 0)]]


def test_a_worker_at_its_time_limit_is_queued_again(tmp_path, monkeypatch):
    starts = tmp_path / "starts"

    def work():
        with starts.open("a") as file:
            file.write("start ")
        if starts.read_text() == "start ":
            signal.raise_signal(signal.SIGUSR2)  # as submitit is told of the limit

    (job,) = submit(work, Cluster("local", workers=1, minutes=1), tmp_path / "logs")
    job.result()
    assert starts.read_text() == "start start "


def test_a_run_whose_worker_is_out_of_time_has_not_failed(tmp_path, monkeypatch):
    def run_out_of_time(*_):
        raise submitit.core.utils.UncompletedJobError("timed-out too many times")

    monkeypatch.setattr("innerspeech.experiments.studies.ablation.Pipeline.scores", run_out_of_time)
    sweep = Sweep([read_study("objects", preset("smoke"))], tmp_path)
    with pytest.raises(submitit.core.utils.UncompletedJobError):
        sweep.run()
    results = sweep.results(sweep.studies[0])
    assert (len(results["failed"]), len(results["unfinished"])) == (0, 1)


def test_a_study_s_own_preset_is_the_default_and_keeps_it_out_of_all(cli, refusal, tmp_path):
    assert len(cli("ablate", "babyai", "--dry-run", "--json", "--out", tmp_path)["runs"]) == 2
    everything = cli("ablate", "all", "--preset", "quick", "--dry-run", "--json", "--out", tmp_path)["runs"]
    assert {"losses", "babyai", "house"} & {run["study"] for run in everything} == {"losses"}
    assert "for the preset babyai" in refusal("ablate", "babyai", "--preset", "quick")


def test_the_page_sets_each_claim_beside_the_cells_that_test_it(tmp_path, cli, refusal):
    cells = 'cells = [{condition = "bc"}, {condition = "bc+cm"}, {condition = "bc+m"}]\n'
    claims = 'claims = [{text = "<Both> help.", cells = ["bc+cm", "bc"]}, {text = "One does.", cells = ["bc+m"]}]'
    (path := tmp_path / "mine.toml").write_text(cells + claims)
    published = json.loads((Path(__file__).parents[3] / "results/studies/house/results.json").read_text())
    results = Sweep([study := read_study(str(path), preset("smoke"))], tmp_path).results(study)
    write_document(tmp_path / "mine/results.json", published | {"claims": results["claims"]})
    cli("report", tmp_path)
    _, both, one, rest = (tmp_path / "summary.html").read_text().split("<h3>")
    assert both.startswith("Claim: &lt;Both&gt; help.")
    assert re.findall("<tr><td>(.*?)<", both) == ["bc+cm", "bc", "demonstrator", "chance"]
    assert "No run of its cells has finished" in one
    assert "teddy bear held out" in rest
    path.write_text(cells + claims.replace("bc+m", "bc+c"))
    assert "names the cell 'bc+c'" in refusal("ablate", path, "--dry-run")


def test_a_grid_s_axes_become_fields_of_its_rows(tmp_path):
    (tmp_path / "grid.toml").write_text("grid.agent.lanes = [2, 6]")
    study = read_study(str(tmp_path / "grid.toml"), preset("smoke"))
    sweep = Sweep([study], tmp_path)
    for _, config in study.runs:
        write_document(sweep._path(config, ".json"), {"rows": [{}], "swaps": [], "commit": None, "command": ""})
    results = sweep.results(study)
    assert results["axes"] == ["agent.lanes"]
    assert [row["agent.lanes"] for row in results["rows"]] == [2, 6]


def test_a_flag_that_cells_overrule_is_named_with_those_cells(tmp_path, capsys):
    (tmp_path / "mine.toml").write_text(
        'seeds = [0, 1]\ncells = [{label = "few", agent.lanes = 2, captions.novel = 5},'
        '{label = "same", agent.lanes = 4}, {label = "free", condition = "bc"}]'
    )
    command = ["ablate", str(tmp_path / "mine.toml"), "--dry-run", "--out", str(tmp_path / "out")]
    assert main(command) == 0
    assert "keep their own" not in capsys.readouterr().err
    assert main([*command, "--agent.lanes", "4", "--evaluation.episodes", "7"]) == 0
    said = " ".join(capsys.readouterr().err.split())
    assert said.count("keep their own") == 1 and "In mine, these cells keep their own agent.lanes: few." in said


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (["--captions.novel", "150"], "captions.novel: few."),  # the preset's own value
        (["--captioner.max-boost=20"], "captioner.max_boost: few."),
        (["--agent.losses.no-word-pairs"], "agent.losses.word_pairs: few."),
        (["--agent.losses.word_pairs"], "agent.losses.word_pairs: single."),
        (["--environment", "examples.own_environment:Shapes"], None),  # its own amounts, which no flag names
    ],
)
def test_only_the_flags_that_were_given_count_as_overruled(tmp_path, capsys, monkeypatch, flags, warning):
    monkeypatch.setattr(Sweep, "check", lambda sweep: None)
    (tmp_path / "mine.toml").write_text(
        'cells = [{label = "few", captions.novel = 5, captioner.max_boost = 9, agent.losses.word_pairs = true},'
        '{label = "single", agent.losses.word_pairs = false}]'
    )
    assert main(["ablate", str(tmp_path / "mine.toml"), "--dry-run", "--out", str(tmp_path / "out"), *flags]) == 0
    said = " ".join(capsys.readouterr().err.split())
    assert re.findall(r"keep their own (.+?\.) To change", said) == ([warning] if warning else [])

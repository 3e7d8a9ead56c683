"""Commands that run the experiment and its agents."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import tyro

from ...data.errors import InputError
from ...data.files import atomic_write
from ...data.ranges import Count, Seed
from ..config.presets import PRESETS
from ..config.schema import HOUSE, Experiment, Houses, Runtime
from ..reproduction.begun import stored_config
from ..runtime.progress import say
from .options import Flag, Unprefixed, chosen_preset, peek, prints_aside, show


def describe_row(row: dict[str, Any]) -> str:
    low, high = row["interval"]
    parts = [f"reward {row['reward']:.3f} (95%: {low:.3f}-{high:.3f})"]
    if row.get("normalized") is not None:
        parts.append(f"{row['normalized']:.3f} of the {row['normalized_by']}'s")
    if row.get("chance_reward") is not None:
        parts.append(f"chance {row['chance_reward']:.3f}")
    if row.get("placement") == "absent":
        wrong = sum(count for name, count in row["failures"].items() if name != "timeout")
        parts.append(f"wrong lifts or answers {wrong / row['episodes']:.3f}")
    return f"{row.get('cell', row['condition']):<9} {row['task']:<11} {row['object'] or '':<12} {', '.join(parts)}"


def _run_folder(preset: str, seed: object) -> Path:
    return Path("runs", f"{preset}-seed{seed}".removesuffix("-seed0"))


@dataclass(frozen=True)
class Reproduce:
    """Collect data, train the captioner and the agents, evaluate them and write a report.

    Run it again to reuse what is finished and go on with the rest, with the settings that the run began with.
    """

    MAIN_FLAGS: ClassVar = {
        "--preset NAME": f"Sizes and amounts: {', '.join(PRESETS)}. The default is quick.",
        "--environment NAME": "house, babyai, tabletop, or a Domain of your own as package.module:Class.",
        "--out DIR": "The folder for everything. By default runs/PRESET.",
        "--seed N": "Of the demonstrations, the captions and training.",
        "--conditions NAME...": "The agents to train: bc, bc+c, bc+m, bc+cm or reference. By default bc and bc+cm.",
        "--demonstrations.held-out WORD...": "What no demonstration names or handles.",
        "--demonstrations.episodes N": "How many demonstrations to collect.",
        "--captions.novel N": "How many captions name each held-out word.",
        "--agent.optimizer.updates N": "How long each agent trains.",
        "--evaluation.known WORD...": "Demonstrated words to score too.",
        "--evaluation.episodes N": "For each score.",
        "--dry-run": "Print the networks' sizes, and run nothing.",
        "--json": "Print the results as JSON.",
    }

    out: Path | None = None
    """The folder for everything. By default runs/PRESET, or runs/PRESET-seedN for a seed other than 0."""
    dry_run: Flag = False
    """Print the networks' parameters, FLOPs and memory per device, and run nothing."""
    devices: Count | None = None
    """The number of devices that --dry-run reckons with. By default, those present."""
    json: Flag = False
    """Print the results as JSON."""
    experiment: Unprefixed[Experiment] = Experiment()
    runtime: Runtime = Runtime()

    @classmethod
    def defaults(cls, options: Sequence[str]) -> "Reproduce":
        """A run that has begun goes on with the config that it stored, unless the options name another preset."""
        usual = chosen_preset(options, None)
        out = Path(peek(options, "out") or _run_folder(usual.preset, peek(options, "seed") or 0))
        stored = stored_config(out, usual)
        named = {name: value for name in ("preset", "environment") if (value := peek(options, name))}
        return cls(experiment=stored if named.items() <= vars(stored).items() else usual)

    def run(self) -> None:
        config = self.experiment
        from ..runtime import hosts

        hosts.start(self.runtime)
        if self.dry_run:
            if config.environment != HOUSE:
                raise InputError("--dry-run reckons with the house's frames and words. Leave it or --environment out.")
            from ...benchmarks.sizing import describe_sizes, sizes

            estimate = sizes(config, self.runtime, self.devices)
            return show(estimate, self.json, describe_sizes(estimate))
        from ..reproduction.running import REPORT, reproduce

        out = self.out or _run_folder(config.preset, config.seed)
        with prints_aside():
            results = reproduce(config, out, self.runtime)
        if hosts.is_leader():
            summary = "\n".join([*map(describe_row, results["rows"]), f"Report: {out / REPORT}"])
            show(results, self.json, summary)


@dataclass(frozen=True)
class Evaluate:
    """Score an agent on one task, in episodes that it never saw, or in any Gymnasium environment."""

    agent: tyro.conf.Positional[str]
    """An agent's folder, `pretrained`, `pretrained-learner`, `pretrained-babyai` or `pretrained-tabletop`."""
    task: str | None = None
    """In the house: lift, ask_color, go_to, is_there, put_on or put_near. By default, the one that
    --instruction asks for, or else the environment's first."""
    object: str | None = None
    """Its plain name, such as "teddy bear": by default drum. Outside the house, a word: by default a held-out one.
    With --env, only episodes whose instruction names it are scored."""
    instruction: str | None = None
    """What the agent hears in place of the task's own words. It may have the slots {object}, {an_object}, {color},
    {other} and {landmark}. A colour before the object's name becomes the object's."""
    companion: str | None = None
    """Another object to put in the room. The object's own name gives it a twin in another colour."""
    placement: Literal["room", "house", "absent"] | None = None
    """Where the object is: in the avatar's room, in another, or nowhere, when the right answer is no."""
    houses: Houses = "evaluation"
    """Choose among agents in the validation houses."""
    env: str | None = None
    """A Gymnasium id, such as BabyAI-PickupDistDebug-v0, or module:id to import what registers it."""
    copies: Count = 20
    """Of that environment, played side by side. Give 1 if its copies disturb each other."""
    episodes: Count = 1000
    seed: Seed = 0
    people: Path | None = None
    """Normalise by the scores that `innerspeech play` stored in this folder, not by the scripted demonstrator's."""
    json: Flag = False
    """Print the row as JSON."""

    def _changes(self) -> dict[str, str]:
        houses = None if self.houses == "evaluation" else self.houses
        given = {"instruction": self.instruction, "companion": self.companion, "placement": self.placement}
        return {name: value for name, value in (given | {"houses": houses}).items() if value is not None}

    def _in_gymnasium(self, env: str) -> dict[str, Any]:
        from ...envs.stepping import gymnasium_environment
        from ..scoring.episodes import evaluate

        if self.task or self.people:
            raise InputError("--task and --people are for the agent's own environment. Leave them or --env out.")
        for name in self._changes():
            raise InputError(f"--{name} is for the agent's own environment. Leave it or --env out.")
        with ExitStack() as stack:
            made = [stack.enter_context(gymnasium_environment(env)) for _ in range(min(self.copies, self.episodes))]
            return evaluate(self.agent, made, self.episodes, self.seed, naming=self.object)

    def _in_own_environment(self) -> dict[str, Any]:
        from ..datasets.domains import examiner_of_agent
        from ..datasets.people import normalized_by_people, people_rewards
        from ..scoring.rows import normalized
        from ..scoring.scores import agent_rows, baseline_rows, overlapped
        from ..words.opening import open_agent

        model = open_agent(self.agent)
        examiner = examiner_of_agent(model, Path(self.agent))
        trial = examiner.asked(model.origin.held_out, self.task, self.object, **self._changes())
        if unknown := dict.fromkeys(model.vocabulary.unknown_words(examiner.example_instruction(trial))):
            say(f"The agent does not know {', '.join(map(repr, unknown))}.")
        for name in trial.changes if self.people else ():
            raise InputError(f"People play the tasks as they stand. Leave --people or --{name} out.")
        rewards = people_rewards(self.people, trial.task, trial.objects[0]) if self.people else None
        plan = [trial], self.episodes, self.seed
        rows, baselines = list[dict[str, Any]](), list[dict[str, Any]]()
        overlapped(
            examiner,
            lambda: rows.extend(agent_rows(examiner, model, *plan)),
            lambda: baselines.extend(baseline_rows(examiner, *plan)),
        )
        row = normalized(rows[0], baselines)
        return normalized_by_people(row, rewards) if rewards else row

    def run(self) -> None:
        from ..runtime import hosts

        hosts.start()
        with prints_aside():
            row = {"study": "evaluate", **(self._in_gymnasium(self.env) if self.env else self._in_own_environment())}
        show(row, self.json, describe_row(row))


@dataclass(frozen=True)
class Demo:
    """Write an animation of an agent at each of its tasks, with its inner speech, and outside the house a heat map."""

    agent: tyro.conf.Positional[str] = "pretrained"
    """An agent's folder, `pretrained`, `pretrained-learner`, `pretrained-babyai` or `pretrained-tabletop`."""
    object: str | None = None
    """By default drum, or outside the house a held-out word."""
    episodes: Count = 2
    """Of each task. They are the first of an evaluation with this seed, however they end."""
    seed: Seed = 0
    out: Path = Path("demo.gif")

    def run(self) -> None:
        if self.out.suffix.lower() != ".gif":
            raise InputError(f"The animation is a GIF, so --out should end in .gif, and is {self.out}.")
        from ..datasets.domains import examiner_of_agent
        from ..reports.animation import film_episodes, to_gif
        from ..runtime import hosts
        from ..words.opening import open_agent

        hosts.start()
        model = open_agent(self.agent)
        examiner = examiner_of_agent(model, Path(self.agent))
        trials = examiner.trials_of(model.origin.held_out, None, self.object)
        films = film_episodes(examiner, model, trials, self.episodes, self.seed)
        with atomic_write(self.out) as file:
            file.write(to_gif(films, model))
        endings = [f"{film.instruction} {film.outcome}" for film in films]
        print(*endings, f"Animation: {self.out}", sep="\n")

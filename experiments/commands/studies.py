"""Commands that run studies and draw their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import tyro

from ...data.errors import InputError
from ...data.files import SETTINGS_FORMAT
from ..config.schema import Cluster, Experiment, Runtime
from ..runtime.progress import say
from ..studies.grids import built_in_names, overruled, own_preset, read_study
from .options import Flag, Unprefixed, chosen_preset, named_settings, prints_aside, show


def _studies_folder(preset: str) -> Path:
    return Path(f"runs/studies-{preset}")


@dataclass(frozen=True)
class Ablate:
    """Run studies of agents, and draw their tables and figures.

    Runs share finished stages. Run it again to go on where it stopped, and to retry the runs that failed.
    """

    studies: tyro.conf.Positional[tuple[str, ...]]
    """Any of paper, losses, contrastive, control, captions, sources, fusion, aids, objects and robustness, or all. Or
    house, scaling, plain, babyai, miniworld and tabletop, which have their own presets, or TOML files."""
    out: Path | None = None
    """By default runs/studies-PRESET."""
    dry_run: Flag = False
    """List the runs, with those that are done, and run nothing."""
    json: Flag = False
    """Print the results as JSON."""
    cluster: Cluster = Cluster()
    experiment: Unprefixed[Experiment] = Experiment()
    runtime: Runtime = Runtime()
    given: tyro.conf.Suppress[tuple[str, ...]] = ()  # a flag may repeat the preset's value, so values do not tell

    @classmethod
    def defaults(cls, options: Sequence[str]) -> "Ablate":
        named = takewhile(lambda option: not option.startswith("-"), options)
        default = next(filter(None, map(own_preset, named)), "standard")
        return cls((), experiment=chosen_preset(options, default), given=named_settings(options))

    def run(self) -> None:
        if self.experiment.seed or self.experiment.conditions != Experiment().conditions:
            raise InputError("A study names its own seeds and conditions. To change them, write a study file.")
        if self.runtime.distributed or self.runtime.coordinator:
            raise InputError("Each run of a study stays on one host. To use several, give --cluster.executor.")
        everything = [name for name in built_in_names() if not own_preset(name)]
        names = dict.fromkeys(n for name in self.studies for n in (everything if name == "all" else [name]))
        studies = [read_study(name, self.experiment) for name in names]
        if not studies:
            raise InputError(f"Name a study: all, {', '.join(built_in_names())}, or a TOML file.")
        if len({study.name for study in studies}) < len(studies):
            raise InputError("Two of the studies have the same name, and would overwrite each other's results.")
        for study in studies:
            for setting, cells in overruled(study, self.experiment, self.given).items():
                say(
                    f"In {study.name}, these cells keep their own {setting}: {'; '.join(cells)}. "
                    "To change it there too, write a study file."
                )
        from ..reports.redrawing import redraw
        from ..studies.ablation import Sweep

        sweep = Sweep(studies, self.out or _studies_folder(self.experiment.preset), self.runtime)
        with prints_aside():
            sweep.check()
        if self.dry_run:
            runs = sweep.listing()
            lines = [f"{r['study']:<14}{r['cell']:<32} seed {r['seed']}  {'done' * r['done']}".rstrip() for r in runs]
            return show({"runs": runs}, self.json, "\n".join(lines))
        with prints_aside():
            results = sweep.run(self.cluster)
        tables = redraw(sweep.out)
        shown = [name for s in studies for name in (s.name, f"{s.name}-captioners") if name in tables]
        summary = "\n\n".join(f"{name}\n{tables[name]}" for name in shown)
        show(
            {"format": SETTINGS_FORMAT, "studies": results},
            self.json,
            f"{summary}\n\nReport: {sweep.out / 'summary.html'}",
        )
        lacking = [(study["study"], run) for study in results for run in study["failed"] + study["unfinished"]]
        for name, run in lacking:
            say(f"Failed: {name}: {run['cell']}, seed {run['seed']}: {run.get('error', 'its worker ended early.')}")
        if lacking:
            raise SystemExit(1)


@dataclass(frozen=True)
class Report:
    """Redraw every table and figure in a folder of results, from the stored rows alone."""

    folder: tyro.conf.Positional[Path] = Path("results")
    """Published results, or the output of any command."""
    update: tuple[Path, ...] = ()
    """Markdown files in which to refresh each table between `<!-- table NAME -->` and `<!-- end -->`."""

    def run(self) -> None:
        from ...data.files import read_text, write_text
        from ..reports.redrawing import redraw, with_tables

        tables = redraw(self.folder)
        for path, text in {path: with_tables(read_text(path), tables, path) for path in self.update}.items():
            write_text(path, text)
        print(f"Tables: {', '.join(tables)}\nReport: {self.folder / 'summary.html'}")

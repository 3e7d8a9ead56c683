"""Commands that train, use and study captioners."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from ...agents.config import Method
from ...data.errors import InputError
from ...data.files import FORMAT, atomic_write
from ...data.ranges import Count, Seed
from ..config.schema import Experiment, OwnImagesConfig, Runtime
from ..runtime.progress import say
from .options import Flag, Unprefixed, chosen_preset, show
from .user_data import Reading, checked_captions, counts_characters, report_problems

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ...data.captions import CaptionFile

IMAGES_AT_ONCE = 1024


def _usable(file: "CaptionFile", images: Path) -> "CaptionFile":
    checked = checked_captions(file, images)
    report_problems([(file.path, checked.problems)], "`innerspeech data check --json` lists")
    if not checked.captions:
        raise InputError(f"{file.path} has no usable caption of an image in {images}.")
    return checked


def _check_out(out: Path, captioner: Path, inputs: Iterable[Path] = ()) -> None:
    """Compares files, not names, since links and letter case give one file several."""
    from ..config.stored import STAGE_FILE
    from ..training.models import WEIGHTS, TrainedCaptioner

    if out.is_dir():
        raise InputError(f"{out} is a folder, and --out names a file.")
    records = (captioner / name for name in (WEIGHTS, STAGE_FILE, "quality.json", "metrics.jsonl"))
    stores = (path for name in ("examples", "images", "checkpoints") for path in (captioner / name).rglob("*"))
    for path in (*inputs, TrainedCaptioner.card_path(captioner), *records, *stores) if out.exists() else ():
        if path.exists() and out.samefile(path):
            raise InputError(f"--out would overwrite {path}, which is an input. Choose another name.")


def _check_png(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"The figure is a PNG, so --out should end in .png, and is {path}.")


def _save(figure: "Figure", path: Path) -> None:
    from ..reports.figures import to_png

    with atomic_write(path) as file:
        file.write(to_png(figure))
    say(f"Figure: {path}")


@dataclass(frozen=True)
class TrainCaptioner:
    """Train a captioner on your own images, and score it on some that it did not see.

    Run it again to go on where it stopped.
    """

    file: tyro.conf.Positional[Path]
    """Captions in any format that `data check` reads."""
    images: Path
    """The folder that holds the images."""
    unlabelled: Path | None = None
    """A folder of further images, without captions."""
    test: Path | None = None
    """A caption file of other images in the same folder. Without it, the stated test split, or a tenth."""
    out: Path = Path("runs/captioner")
    json: Flag = False
    """Print the scores as JSON."""
    reading: Unprefixed[Reading] = Reading()
    config: Unprefixed[OwnImagesConfig] = OwnImagesConfig()
    runtime: Runtime = Runtime()

    def _unlabelled_files(self) -> list[Path]:
        from ...data.images import list_images, load_images

        if self.unlabelled is None:
            return []
        files = [
            path for path, _ in load_images(list_images(self.unlabelled), 1, 1, lambda error: say(f"Left out: {error}"))
        ]
        if not files:
            raise InputError(f"{self.unlabelled} holds no usable image.")
        return files

    def run(self) -> None:
        files = self.reading.read(self.file, *([self.test] if self.test else []))
        usable = [_usable(file, self.images) for file in files]
        captions, test = usable[0], usable[1] if self.test else None
        by_character = counts_characters(*([caption.text for caption in file.captions] for file in usable))
        from ..adapting.own_images import arrange, train_on_images
        from ..runtime import hosts

        corpus = arrange(captions, test, self.images, self._unlabelled_files(), self.config, by_character)
        hosts.start(self.runtime)
        scores = train_on_images(corpus, self.config, self.out, self.runtime)
        summary = (
            f"On {scores['images']['test']:,} test images: CIDEr-D {scores['cider_d']:.3f} (the best constant caption: "
            f"{scores['best_constant']['cider_d']:.3f}), BLEU-4 {scores['bleu_4']:.3f}\nCaptioner: {self.out}"
        )
        show({"format": FORMAT, **scores}, self.json, summary)


@dataclass(frozen=True)
class Caption:
    """Describe images with a trained captioner."""

    captioner: tyro.conf.Positional[Path]
    """The folder that `captioner train` wrote, or a run's captioner folder."""
    images: tyro.conf.Positional[tuple[Path, ...]]
    """Image files, or folders of them."""
    out: Path | None = None
    """Also write the captions here, as COCO results JSON."""
    ids: Path | None = None
    """A COCO caption file whose image ids those results should use, in place of file names."""
    json: Flag = False
    """Print the captions and the unreadable files as JSON."""
    reading: Unprefixed[Reading] = Reading()

    def _names(self) -> dict[Path, str]:
        """An image in a folder goes by its path within it, as caption files name it."""
        from ...data.images import list_images

        names: dict[Path, str] = {}
        for given in self.images:
            found = list_images(given) if given.is_dir() else [given]
            names |= {path: path.relative_to(given if given.is_dir() else given.parent).as_posix() for path in found}
        return names if len(set(names.values())) == len(names) else {path: path.as_posix() for path in names}

    def run(self) -> None:
        from itertools import islice

        import numpy as np

        from ...data.captions import write_coco_results
        from ...data.images import load_images
        from ..runtime import hosts
        from ..training.describing import greedy_captions
        from ..training.models import TrainedCaptioner

        names = self._names()
        if self.out:
            sidecars = self.ids.rglob("*.txt") if self.ids else ()
            _check_out(self.out, self.captioner, [*names, *sidecars, *([self.ids] if self.ids else [])])
        if self.reading != Reading() and not self.ids:
            raise InputError("--encoding, --image-column and --caption-column describe the file of --ids. Give one.")
        source = self.reading.read(self.ids)[0].captions if self.ids else ()
        hosts.start()
        model = TrainedCaptioner.load(self.captioner)
        captions: dict[str, str] = {}
        problems: list[str] = []
        images = load_images(names, model.width, model.height, lambda error: problems.append(str(error)))
        while chunk := dict(islice(images, IMAGES_AT_ONCE)):
            texts = greedy_captions(model, np.stack(list(chunk.values())))
            captions |= {names[path]: text for path, text in zip(chunk, texts, strict=True)}
        if not captions:
            raise InputError(f"There is no image to describe. {' '.join(problems[:1])}".strip())
        for problem in problems:
            say(f"Left out: {problem}")
        if self.out:
            write_coco_results(self.out, captions, source)
        show({"captions": captions, "problems": problems}, self.json, "\n".join(map("\t".join, captions.items())))


@dataclass(frozen=True)
class DrawCaptioner:
    """Draw a captioner's captions beside references, and images that it samples from your captions."""

    captioner: tyro.conf.Positional[Path]
    """The folder that `captioner train` wrote, or a run's captioner folder."""
    text: tuple[str, ...] = ()
    """Captions to sample images from, each in quotes. They need a generative captioner."""
    seed: Seed = 0
    out: Path = Path("captioner.png")

    def run(self) -> None:
        _check_png(self.out)
        _check_out(self.out, self.captioner)
        from ...data.vocabulary import space_characters
        from ..reports.gallery import gallery
        from ..runtime import hosts
        from ..training.examples import read_examples
        from ..training.models import TrainedCaptioner

        hosts.start()
        model = TrainedCaptioner.load(self.captioner)
        # A captioner that learnt an unspaced script knows its characters, and not their runs.
        texts = [space_characters(text) if model.vocabulary.unknown_words(text) else text for text in self.text]
        _save(gallery(model, read_examples(self.captioner), texts, self.seed), self.out)


@dataclass(frozen=True)
class ContrastiveLimit:
    """Plot how the contrastive loss approaches the generative likelihood as the batch grows."""

    sizes: tuple[Count, ...] = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
    batches: Count = 200
    """Random batches of each size."""
    seed: Seed = 0
    out: Path = Path("contrastive-limit.png")
    json: Flag = False
    """Print the errors as JSON."""

    def run(self) -> None:
        if not self.sizes:
            raise InputError("Give at least one of --sizes.")
        _check_png(self.out)
        from ..studies.contrastive_limit import approximation_errors, error_figure

        rows = approximation_errors(self.sizes, self.batches, self.seed)
        _save(error_figure(rows), self.out)
        lines = [
            f"batch {row['batch']:<6} gap {row['gap']:.4f}  gradient error {row['gradient_error']:.4f}" for row in rows
        ]
        show(rows, self.json, "\n".join(lines))


@dataclass(frozen=True)
class Scaling:
    """Run the study `scaling` with the numbers of synthetic captions and the methods that you name."""

    labels: tuple[Count, ...] = (3000, 9000)
    """Numbers of captions, the held-out object's among them."""
    methods: tuple[Method, ...] = ("supervised", "contrastive", "generative")
    seeds: tuple[Seed, ...] = (0,)
    out: Path = Path("runs/scaling")
    json: Flag = False
    """Print the rows as JSON."""
    experiment: Unprefixed[Experiment] = Experiment()
    runtime: Runtime = Runtime()

    @classmethod
    def defaults(cls, options: Sequence[str]) -> "Scaling":
        return cls(experiment=chosen_preset(options, "few-labels"))

    def run(self) -> None:
        if not (self.labels and self.methods and self.seeds):
            raise InputError("Give at least one each of --labels, --methods and --seeds.")
        from ..reports.redrawing import redraw
        from ..reports.tables import scaling_rows
        from ..studies.ablation import Sweep
        from ..studies.scaling import NAME, scaling_study

        study = scaling_study(self.experiment, self.labels, self.methods, self.seeds, self.out)
        (sweep := Sweep([study], self.out, self.runtime)).check()
        (results,) = sweep.run()
        for run in results["failed"]:
            raise InputError(f"{run['cell']}, seed {run['seed']}: {run['error']}")
        redraw(self.out)
        rows = scaling_rows(results["runs"])
        lines = [
            f"{row['method']:<12}{row['labels']:>7,} labels, seed {row['seed']}: {row['color_object_accuracy']:.3f}"
            for row in rows
        ]
        show(
            rows, self.json, "\n".join(["Colour-object accuracy", *lines, f"Curves: {self.out / NAME / 'figure.png'}"])
        )

"""A captioner's best weights are chosen by captions that it was given, and by nothing else."""

from dataclasses import replace

import pytest

from innerspeech.data.demonstrations import Demonstrations
from innerspeech.data.errors import InputError
from innerspeech.data.frame_captions import FrameCaption
from innerspeech.experiments.config.presets import preset
from innerspeech.experiments.config.schema import Runtime
from innerspeech.experiments.pipeline import method
from innerspeech.experiments.pipeline.source import Audited
from innerspeech.experiments.runtime.workspace import Workspace
from innerspeech.experiments.training.curves import read_curves
from innerspeech.experiments.training.origin import Origin

pytestmark = pytest.mark.usefixtures("unoptimised")

CAPTIONS = [FrameCaption(frame, 0, text) for frame in range(40) for text in ("a shape", f"shape {'abcd'[frame % 4]}")]


def trained(folder, captions, validations):
    config = replace(preset("smoke").captioner, method="supervised", validations=validations)
    stage = Workspace(folder.parent).stage(f"captioner-{validations}")
    recipe = method.Recipe(Origin(None, (), None, 0, "bc+cm", None), preset("smoke").agent, "inner-speech", config)
    method.captioner(Audited(Demonstrations(folder), captions, (), {}), recipe, method.Stages(stage, stage), Runtime())
    return stage.folder


@pytest.mark.parametrize(("validations", "held_back"), [(1, 0), (2, 4)])
def test_frames_are_held_back_with_all_their_captions(shape_demonstrations, monkeypatch, validations, held_back):
    given, train = [], method.train_captioner
    monkeypatch.setattr(method, "train_captioner", lambda *arguments: given.extend(arguments) or train(*arguments))
    folder = trained(shape_demonstrations, CAPTIONS, validations)
    learned, chosen_by = set(given[2].captions.rows.tolist()), given[3].texts
    assert len(chosen_by) == held_back
    assert learned == set(range(40)) - set(chosen_by)
    assert all(texts == ["a shape", f"shape {'abcd'[frame % 4]}"] for frame, texts in chosen_by.items())
    assert any("validation" in row for row in read_curves(folder)) == bool(held_back)


def test_too_few_captions_to_validate_on_are_refused(shape_demonstrations):
    with pytest.raises(InputError, match="too few to hold out 1"):
        trained(shape_demonstrations, CAPTIONS[:2], 2)

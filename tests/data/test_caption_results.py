import json

import pytest

from innerspeech.data.captions import Caption, Fault, pair_predictions, read_captions, write_coco_results
from innerspeech.data.errors import InputError

# The ids are crossed with the numbers in the names, so that confusing the two swaps the captions.
IMAGES = [("1.jpg", 2, "a dog"), ("2.jpg", 1, "a cat")]
REFERENCES = {
    "COCO": json.dumps(
        {
            "images": [{"id": n, "file_name": name} for name, n, _ in IMAGES],
            "annotations": [{"image_id": n, "caption": text} for _, n, text in IMAGES],
        }
    ),
    "Karpathy": json.dumps(
        {
            "images": [
                {"filepath": "val", "filename": name, "cocoid": n, "sentences": [{"raw": text}]}
                for name, n, text in IMAGES
            ]
        }
    ),
    "CSV": "image,caption\n1.jpg,a dog\n2.jpg,a cat\n",
    "tokens": "1.jpg#0\ta dog\n2.jpg#0\ta cat\n",
    "JSON Lines": "\n".join(json.dumps({"image": name, "caption": text}) for name, _, text in IMAGES),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "captions").write_text(text)
        return read_captions(path, keep_empty=True)

    return read


def test_results_hold_ids_where_there_are_any(tmp_path):
    path = tmp_path / "results.json"
    write_coco_results(path, {"a.jpg": "a dog", "b.jpg": "un café"}, [Caption("a.jpg", "x", image_id=0)])
    assert json.loads(path.read_text(encoding="ascii")) == [
        {"image_id": 0, "file_name": "a.jpg", "caption": "a dog"},
        {"image_id": "b.jpg", "caption": "un café"},
    ]


@pytest.mark.parametrize("source", REFERENCES)
@pytest.mark.parametrize("target", REFERENCES)
def test_results_from_any_format_pair_with_any_other(read, tmp_path, source, target):
    captions = read(REFERENCES[source]).captions
    write_coco_results(tmp_path / "results.json", {c.image: c.text for c in reversed(captions)}, captions)
    pairs = pair_predictions(read_captions(tmp_path / "results.json"), read(REFERENCES[target]))
    assert (pairs.predictions, pairs.references) == (["a dog", "a cat"], [["a dog"], ["a cat"]])


@pytest.mark.parametrize("predictions", ['[{"image_id": 2, "caption": "x"}]', "image_id,caption\n2,x"])
def test_a_bare_id_is_an_id(read, predictions):
    assert pair_predictions(read(predictions), read(REFERENCES["COCO"])).images == ["1.jpg"]


def test_a_bare_id_finds_a_coco_file_name(read):
    references = read("COCO_val2014_000000000042.jpg,a dog\nairport_42.jpg,a plane")
    assert pair_predictions(read('[{"image_id": 42, "caption": "x"}]'), references).references == [["a dog"]]


def test_an_unknown_id_is_not_taken_for_a_name(read):
    references = read('[{"image_id": 5, "file_name": "12.jpg", "caption": "a dog"}]')
    with pytest.raises(InputError, match="no image in common"):
        pair_predictions(read('[{"image_id": 12, "caption": "x"}]'), references)


def test_unpaired_images_are_reported_and_empty_predictions_kept(read):
    pairs = pair_predictions(read("image,caption\n1.jpg,\n3.jpg,a cow\n"), read(REFERENCES["CSV"]))
    assert (pairs.images, pairs.predictions) == (["1.jpg"], [""])
    assert [(p.fault, p.line) for p in pairs.prediction_problems] == [
        (Fault.EMPTY_CAPTION, 2),
        (Fault.NO_REFERENCE, 3),
    ]
    assert [(p.fault, p.line) for p in pairs.reference_problems] == [(Fault.NO_PREDICTION, 3)]


def test_two_predictions_for_one_image_are_refused(read):
    with pytest.raises(InputError, match=r":2: .* another prediction on line 1"):
        pair_predictions(read("1.jpg,a dog\n1.jpg,a pup\n"), read(REFERENCES["CSV"]))

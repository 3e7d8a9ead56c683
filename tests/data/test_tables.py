import json

import numpy as np
import pytest

from innerspeech.data.batches import WINDOWS_PER_SEQUENCE, AgentBatches, with_frames, word_boosts
from innerspeech.data.demonstrations import Demonstrations, seal_demonstrations, step_dtype, write_demonstration_shard
from innerspeech.data.errors import InputError
from innerspeech.data.files import atomic_write, read_document, write_document
from innerspeech.data.shards import shard_path, write_shard
from innerspeech.data.table import Table, seal_table
from innerspeech.data.vocabulary import END, PAD, UNKNOWN, Vocabulary

ROWS = np.arange(30, dtype=np.int16).reshape(10, 3)


@pytest.fixture(params=[(), (0, 1, 2), (2,)], ids=["plain", "packed", "mixed"])
def folder(tmp_path, request):
    for index, rows in enumerate(np.split(ROWS, [4, 5])):
        write_shard(tmp_path, index, rows, packed=index in request.param)
    seal_table(tmp_path, 3, note="kept")
    return tmp_path


@pytest.mark.parametrize("bytes_per_reader", [1, 10**6])
def test_reads_cross_shards_and_wrap_round(folder, monkeypatch, bytes_per_reader):
    monkeypatch.setattr("innerspeech.data.table.BYTES_PER_READER", bytes_per_reader)
    table, wanted = Table(folder), np.array([[2, 3, 4, 5], [8, 9, 10, 11], [-1, 0, 7, 7]])
    np.testing.assert_array_equal(table.take(wanted), ROWS[wanted % 10])
    np.testing.assert_array_equal(table.reader()(wanted), ROWS[wanted % 10])
    assert (len(table), table.details, table.take([]).shape) == (10, {"note": "kept"}, (0, 3))


@pytest.mark.parametrize("kept", [0, 5, 60, -1])
def test_a_truncated_shard_is_named(folder, kept):
    path = shard_path(folder, 2)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"00002\.npyz? is missing, truncated"):
        Table(folder)


def test_a_shard_that_is_cut_or_garbled_in_use_is_named(folder):
    table, path = Table(folder), shard_path(folder, 2)
    path.write_bytes(path.read_bytes()[:-3] + (b"xyz" if path.suffix == ".npyz" else b""))
    with pytest.raises(InputError, match=r"00002\.npyz? is missing, truncated or damaged"):
        table.take([9])


def test_the_digest_follows_the_rows_and_not_how_they_are_stored(folder):
    before = Table(folder).digest()
    for packed in (True, False):
        write_shard(folder, 0, ROWS[:4] + 1, packed)
        assert Table(folder).digest() != before
        write_shard(folder, 0, ROWS[:4], packed)
        assert Table(folder).digest() == before


def test_only_a_table_with_a_packed_shard_has_format_2(folder):
    assert json.loads((folder / "table.json").read_text())["format"] == 1 + any(folder.glob("*.npyz"))


def test_a_pickled_shard_is_refused(tmp_path):
    np.save(shard_path(tmp_path, 0), np.array([{}], object))
    with pytest.raises(InputError, match=r"00000\.npy"):
        seal_table(tmp_path, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 2}', "format 2"),
        ('{"form', "damaged"),
        ("[]", "JSON object"),
        ('{"format": 1}', "lacks rows"),
    ],
)
def test_bad_documents_are_explained(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_document(tmp_path / "a.json", "rows")


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    write_document(tmp_path / "a.json", {"value": 1})
    with pytest.raises(OSError, match=r"a\.json"), atomic_write(tmp_path / "a.json") as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]
    assert read_document(tmp_path / "a.json") == {"value": 1}


def test_vocabulary_encodes_and_extends_without_renumbering():
    vocabulary = Vocabulary.from_texts(["Lift the drum."])
    assert vocabulary.encode(["the CAT", "", "drum drum drum"], 4).tolist() == [
        [5, UNKNOWN, END, PAD],
        [END, PAD, PAD, PAD],
        [3, 3, 3, END],
    ]
    assert vocabulary.extended(["a drum"]).words == (*vocabulary.words, "a")
    assert vocabulary.decode([4, 3, END, 5]) == "lift drum"


def test_rare_words_are_boosted_by_frequency_alone():
    captions = np.array([[3, 3, END]] * 97 + [[3, 4, END]] * 2 + [[5, END, PAD]])
    np.testing.assert_allclose(word_boosts(captions, 7, rare_below=0.1, max_boost=8), [1, 1, 1, 1, 5, 8, 1])


@pytest.fixture
def demonstrations(tmp_path):
    """Each frame holds its own row number, and an episode begins every seventh row."""
    rows = np.arange(8 * WINDOWS_PER_SEQUENCE)
    steps = np.zeros(len(rows), step_dtype(1))
    steps["first"], steps["movement"][:, 0], steps["text"] = rows % 7 == 0, rows, 2
    write_demonstration_shard(tmp_path, 0, rows.astype(np.uint8).reshape(-1, 1, 1, 1), steps)
    seal_demonstrations(tmp_path, 1, ["", "unused", "go"], {"move": (0, 255)})
    return Demonstrations(tmp_path)


def batches(demonstrations, stride=1, **more):
    named = AgentBatches(demonstrations, None, np.eye(3, dtype=np.int32), 2, 2, 2, stride, seed=0, **more)
    return lambda step: with_frames(named(step), demonstrations.frames.take)


def test_only_texts_in_use_are_stored(demonstrations):
    assert demonstrations.texts == ["", "", "go"]


def test_an_epoch_reads_every_frame_once_and_lanes_carry_on(demonstrations):
    epoch = [batches(demonstrations)(step) for step in range(2 * WINDOWS_PER_SEQUENCE)]
    rows = np.concatenate([batch.image[..., 0, 0, 0] for batch in epoch], axis=1).astype(int)
    first = np.concatenate([batch.first for batch in epoch], axis=1)
    assert sorted(rows.ravel()) == list(range(256))
    np.testing.assert_array_equal(first, (rows % 7 == 0) | (rows % 64 == 0))
    assert (np.diff(rows)[~first[:, 1:]] == 1).all()


def test_several_actions_per_observation_stop_at_the_episodes_end(demonstrations):
    for step in range(1, 8):
        batch = batches(demonstrations, stride=2)(step)
        rows = batch.image[..., 0, 0, 0]
        np.testing.assert_array_equal(batch.movement[..., 0], np.stack([rows, rows + ((rows + 1) % 7 != 0)], -1))
        np.testing.assert_array_equal(batch.movement_mask[..., 1], (rows + 1) % 7 != 0)
        np.testing.assert_array_equal(batch.first, rows % 7 < 2)


def test_a_host_reads_only_its_share(demonstrations):
    share = batches(demonstrations, share=lambda lanes: slice(1, 2), endings=2)(5)
    for part, whole in zip(share, batches(demonstrations, endings=2)(5), strict=True):
        np.testing.assert_equal(part, None if whole is None else whole[1:])

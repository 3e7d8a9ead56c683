import os

from jax._src.compilation_cache import compress_executable

from innerspeech.experiments.runtime.compilation_cache import drop_cut_entries
from innerspeech.experiments.runtime.progress import say


def test_a_cut_entry_leaves_the_compilation_cache(tmp_path):
    program = compress_executable(os.urandom(5000))
    for name, content in {"whole-cache": program, "cut-cache": program[:2000], "empty-cache": b""}.items():
        (tmp_path / name).write_bytes(content)
    drop_cut_entries(tmp_path)
    assert [path.name for path in tmp_path.glob("*-cache")] == ["whole-cache"]


def test_a_name_is_printed_as_it_is(capsys):
    say("cell a:b:c [red]:100:")
    assert capsys.readouterr().err == "cell a:b:c [red]:100:\n"

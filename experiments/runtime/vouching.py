"""A user's word that stored work still holds with their code as it is now, and that the code it names may run."""

from pathlib import Path

from ...data.errors import InputError
from ...data.files import SETTINGS_FORMAT, write_document
from ...data.fingerprints import code_fingerprint
from ...data.own_code import allow, file_of, resolve
from ..config.checks import CODE, code_named
from ..config.stored import STAGE_FILE, read_settings
from .workspace import VOUCHED

CARDS = ("agent.json", "captioner.json")
RECORDS = (STAGE_FILE, "config.json", "results.json")


def vouch(folder: Path) -> list[str]:
    """Returns the names of the code that may now run."""
    documents = {name: read_settings(folder / name) for name in (*CARDS, *RECORDS) if (folder / name).is_file()}
    if not documents:
        raise InputError(f"{folder} is no run, stage or model. Name a folder such as runs/mine/demonstrations.")
    names = sorted({name for document in documents.values() for name in code_named(document)})
    for name in names:
        allow(name)
    for file, document in documents.items():
        if file == STAGE_FILE:  # A function has no name to be found by, so the next run records the fingerprints.
            write_document(folder / file, {"format": SETTINGS_FORMAT, **document, VOUCHED: True})
        elif file in CARDS and document.get(CODE):
            code = {name: code_fingerprint(resolve(name, "Its code")) for name in document[CODE] if file_of(name)}
            write_document(folder / file, {"format": SETTINGS_FORMAT, **document, CODE: code})
    return names

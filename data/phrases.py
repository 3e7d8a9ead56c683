"""Whether a text names something."""

from .vocabulary import split_words


def plain(name: str) -> str:
    return " ".join(split_words(name))


def is_named(name: str, text: str) -> bool:
    """Whether `text` holds `name` as whole words, singular or plural."""
    name, words = plain(name), f" {plain(text)} "
    plurals = f"{name}s", f"{name}es", f"{name[:-1]}ies" if name.endswith("y") else name
    return any(f" {form} " in words for form in (name, *plurals))

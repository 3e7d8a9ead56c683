"""Bytes in the encodings that editors and spreadsheets save, to text with plain line feeds."""

import codecs
import re

from .records import Refusal

_BYTE_ORDER_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's, so it comes first.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTAINERS = {
    b"PK\x03\x04": "this is a workbook or a zip archive. Save it as CSV, or unzip it",
    b"\xd0\xcf\x11\xe0": "this is an Excel workbook. Save it as CSV",
    b"\x1f\x8b": "this is a gzip archive. Unpack it",
    b"PAR1\x15": "this is a Parquet file. Export it as CSV or JSON Lines",
}
_UNKNOWN_ENCODING = "the text is not in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8"


def decode(data: bytes) -> str:
    for magic, message in _CONTAINERS.items():
        if data.startswith(magic):
            raise Refusal(message)
    text = _decode_wide(data, wide) if (wide := _wide_encoding(data)) else _decode_narrow(data)
    # Joined files have byte-order marks in the middle, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    return re.sub(r"(?m)^```\w* *$", "", text) if "```" in text else text  # Pasted from Markdown.


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows in the zero bytes of its ASCII characters, which all fall on one side.
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) // 50, 4 * min(even, odd), 2):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_wide(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Refusal(f"the {encoding.upper()} text is damaged at byte {error.start:,}") from None


def _decode_narrow(data: bytes) -> str:
    if b"\0" in data and re.search(rb"[\x01-\x08]", data):
        raise Refusal("this is binary data, not a caption file")
    data = data.replace(b"\0", b"")  # Padding, as fixed-width exports leave.
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Line by line, since a UTF-8 file may have had rows added by a Windows program.
        lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        return "".join(_decode_line(line, number) for number, line in enumerate(lines, 1))


def _decode_line(line: bytes, number: int) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        pass
    # Western words never have five accents in a row. Cyrillic, Greek and CJK code pages read that way.
    if re.search(rb"[\xa1-\xff]{5}", line):
        raise Refusal(_UNKNOWN_ENCODING, number)
    try:
        return line.decode("cp1252")
    except UnicodeDecodeError:
        raise Refusal(_UNKNOWN_ENCODING, number) from None

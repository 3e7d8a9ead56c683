"""Each format, as programs and people save it, gives the same captions."""

import json

import pytest

from innerspeech.data.captions import Caption, Fault, read_captions

PAIRS = [("a.jpg", "A dog, running"), ("a.jpg", "un café"), ("b.png", 'the "red" drum')]
CLEAN = 'image,caption\na.jpg,"A dog, running"\na.jpg,un café\nb.png,"the ""red"" drum"\n'
ROWS = [{"image": image, "caption": text} for image, text in PAIRS]
COCO = {
    "info": {"description": "braces } in { text"},
    "images": [{"id": 7, "file_name": "a.jpg", "coco_url": "x/a.jpg"}, {"id": 9, "file_name": "b.png"}],
    "annotations": [
        {"id": n, "image_id": 7 if image == "a.jpg" else 9, "caption": text} for n, (image, text) in enumerate(PAIRS)
    ],
}


def table(header, row):
    return header + "".join(row.format(n=n, image=i, text=t) + "\n" for n, (i, t) in enumerate(PAIRS))


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "line break in a caption": CLEAN.replace("dog, ", "dog,\r\n"),
    "padding and colours": CLEAN.replace("un café", "\x1b[32mun café\x1b[0m\0"),
    "title": "Photos, captions\nExported on Monday, by Ann\n\n" + CLEAN,
    "repeated header": CLEAN.replace("b.png", "image,caption\nb.png"),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "space after commas": CLEAN.replace("g,", "g, "),
    "unquoted commas": table("image,caption\n", "{image},{text}"),
    "semicolons": table("image;caption\n", "{image};{text}"),
    "sep line": table("sep=~\nimage~caption\n", "{image}~{text}"),
    "Flickr30k pipes": table("image_name| comment_number| comment\n", "{image}| {n}| {text}"),
    "other names and order": table("Description (English)\tFile Name\n", "{text}\t{image}"),
    "names in another language": table("Bild;Beschreibung\n", "{image};{text}"),
    "id beside unknown name": table("id;Bild;caption\n", "{n};{image};{text}"),
    "caption beats text": table("image;text;caption\n", "{image};a note;{text}"),
    "pandas index": table(";image;caption\n", "{n};{image};{text}"),
    "R index": table("image;caption\n", "{n};{image};{text}"),
    "no header": table("", "{image},{text}"),
    "no header, reordered": table("", "{n};{text};train;{image}"),
    "numbered columns": 'image;caption_1;caption_2\na.jpg;A dog, running;un café\nb.png;the "red" drum;\n',
    "list in a cell": """image;captions\na.jpg;['A dog, running', 'un café']\nb.png;['the "red" drum']""",
    "Flickr tokens": table("", "{image}#{n}\t{text}"),
    "Flickr tokens with spaces": table("", "{image}#{n}    {text}"),
    "JSON Lines": "\n\n".join(json.dumps({"format": 1, **row, "box": [1, {}]}) for row in ROWS),
    "JSON Lines with comment and commas": "// export\n" + "".join(json.dumps(row) + ",\n" for row in ROWS),
    "indented JSON Lines": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "JSON list": json.dumps(ROWS),
    "wrapped JSON list": json.dumps({"version": 2, "data": ROWS}),
    "joined JSON Lines": "\n".join(map(json.dumps, [*ROWS[:2], {"file_name": "b.png", "text": PAIRS[2][1]}])),
    "map": json.dumps({"a.jpg": ["A dog, running", "un café"], "b.png": 'the "red" drum'}),
    "map with a repeated name": "{" + ",".join(f'"{image}": {json.dumps(text)}' for image, text in PAIRS) + "}",
    "map of objects": json.dumps(
        {"a.jpg": {"caption": ["A dog, running", "un café"], "tags": "a b"}, "b.png": {"caption": PAIRS[2][1]}}
    ),
    "spaces after quotes": CLEAN.replace('"\n', '" \n'),
    "COCO": json.dumps(COCO),
    "COCO with an entry a line": json.dumps(COCO).replace("[{", "[\n{").replace("}, {", "},\n{"),
    "COCO in UTF-16": json.dumps(COCO, indent=2, ensure_ascii=False).encode("utf-16"),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "captions"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_captions(path)

    return read


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_captions(read, name):
    file = read(SAVED[name])
    assert [(caption.image, caption.text) for caption in file.captions] == PAIRS
    assert file.problems == ()


def test_stray_quotes_do_not_swallow_rows(read):
    file = read('image,caption\na.jpg,"a dog\nb.jpg,a cat\nc.jpg,a ruler of 12"\nd.jpg,"Stop" on a sign\n')
    assert [c.text for c in file.captions] == ['"a dog', "a cat", 'a ruler of 12"', '"Stop" on a sign']


@pytest.mark.parametrize(
    "cell",
    [
        """['a dog runs' "a pup's ball"]""",
        """"['a dog runs'\n ""a pup's ball""]\"""",
        """["a dog runs", "a pup's ball"]""",
        """('a dog runs', "a pup's ball")""",
        """[np.str_('a dog runs'), np.str_("a pup's ball"), None]""",
        """array(['a dog runs', "a pup's ball"], dtype=object)""",
        """c("a dog runs", "a pup's ball")""",
    ],
)
def test_a_printed_list_gives_each_caption(read, cell):
    assert [c.text for c in read(f"image,caption\na.jpg,{cell}\n").captions] == ["a dog runs", "a pup's ball"]


def test_brackets_in_prose_are_no_list(read):
    texts = ["['Stop'] on a sign [red]", "[blurred]", '("Stop")']
    file = read("".join(f"a.jpg\t{text}\n" for text in texts))
    assert [caption.text for caption in file.captions] == texts


@pytest.mark.parametrize("row", ["a dog, running,", "a dog,running,", "a dog, running", "a dog, running,ok"])
def test_a_caption_that_a_comma_may_have_cut_is_reported(read, row):
    file = read(f'image,caption,notes\na.jpg,{row}\nb.jpg,a cat,ok\nc.jpg,"a cow", fine\n')
    assert [caption.text for caption in file.captions] == ["a cat", "a cow"]
    assert [(problem.fault, problem.line) for problem in file.problems] == [(Fault.UNREADABLE_ROW, 2)]


def test_rejected_and_precanned_captions_are_left_out(read):
    marks = [(False, False), (True, False), (False, True)]
    rows = [{"caption": f"text {n}", "is_rejected": r, "is_precanned": p} for n, (r, p) in enumerate(marks)]
    vizwiz = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": 1, **row} for row in rows]}
    lines = ["image,caption,is_rejected,is_precanned", *("a.jpg,{},{},{}".format(*row.values()) for row in rows)]
    for file in (read(json.dumps(vizwiz)), read("\n".join(lines))):
        assert [caption.text for caption in file.captions] == ["text 0"]
        assert [problem.fault for problem in file.problems] == [Fault.REJECTED_CAPTION] * 2


@pytest.mark.parametrize(
    ("column", "value", "split"), [("Split", "TEST", "test"), ("subset", "val", "val"), ("set", "birds", None)]
)
def test_a_stated_split_is_read(read, column, value, split):
    row = {"image": "a.jpg", "caption": "a dog", column: value}
    for content in (json.dumps(row), f"{','.join(row)}\n{','.join(row.values())}"):
        assert read(content).captions[0].split == split


def test_addresses_name_the_images_where_nothing_else_does(read):
    assert [c.text for c in read("https://example.org/a.jpg\t[draft] a dog\tok\n").captions] == ["[draft] a dog"]


def test_a_table_may_open_with_a_bracket(read):
    assert read("{3f2a}.png,a dog\n[1].png,a cat\n").images == ["[1].png", "{3f2a}.png"]


def test_karpathy_keeps_folders_ids_and_splits(read):
    file = read(
        '{"dataset": "coco", "images": [\n'
        '{"filepath": "val2014", "filename": "a.jpg", "imgid": 0, "cocoid": 42, "split": "restval",\n'
        ' "sentences": [{"tokens": ["a", "dog"], "raw": "A dog."},\n'
        '  {"tokens": ["a", "pup"]}]},\n'
        '{"filename": "b.jpg", "split": "test", "sentences": []}]}'
    )
    assert file.captions == (
        Caption("val2014/a.jpg", "A dog.", 2, 42, "restval"),
        Caption("val2014/a.jpg", "a pup", 2, 42, "restval"),
    )
    assert [(p.fault, p.line) for p in file.problems] == [(Fault.UNCAPTIONED_IMAGE, 5)]


def test_table_problems_carry_their_physical_line(read):
    file = read('sep=,\nimage,caption,by\na.jpg,"two\nlines",Ann\n\nb.jpg, . ,Bo\n,a cat,Cy\nc.jpg,a,b,Di\nd.jpg')
    assert file.captions == (Caption("a.jpg", "two lines", 3),)
    assert [(p.fault, p.line) for p in file.problems] == [
        (Fault.EMPTY_CAPTION, 6),
        (Fault.UNREADABLE_ROW, 7),
        (Fault.UNREADABLE_ROW, 8),
        (Fault.EMPTY_CAPTION, 9),
    ]


def test_a_first_row_that_may_be_data_is_reported(read):
    assert [problem.line for problem in read("dog,a dog runs\nb.jpg,a cat\n").problems] == [1]


def test_bad_json_lines_cost_only_themselves(read):
    file = read(
        '{"image": "a.jpg", "capt\n{"image": "a.jpg", "caption": "a dog \\ud83d"}\n'
        '{"image": "b.jpg", "caption": null}\n{"image": "c.jpg", "caption": 3}\n{"image": "d.jpg"}\n7\n'
    )
    assert file.captions == (Caption("a.jpg", "a dog ?", 2),)
    assert [problem.line for problem in file.problems] == [1, 3, 4, 5, 6]


def test_coco_reports_loose_ends_by_line(read):
    file = read(
        '{"images": [{"id": 1, "file_name": "a.jpg"},\n{"id": 2, "file_name": "b.jpg"}],\n"annotations": [\n'
        '{"image_id": "1", "caption": "a dog"},\n{"image_id": 3,\n"caption": "a cat", "extra": {}}]}'
    )
    assert file.captions == (Caption("a.jpg", "a dog", 4, 1),)
    assert [(p.fault, p.line) for p in file.problems] == [
        (Fault.UNCAPTIONED_IMAGE, 2),
        (Fault.MISSING_IMAGE, 5),
    ]


def test_the_limit_on_captions(read):
    file = read(f"a.jpg,{'a' * 5000}\nb.jpg,{'b' * 5001}\n")
    assert file.images == ["a.jpg"]
    assert [(p.fault, p.line) for p in file.problems] == [(Fault.LONG_CAPTION, 2)]

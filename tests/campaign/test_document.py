import codecs

import pytest

from campaigns import resolved
from veilbench import CampaignError
from veilbench.campaign.document import MOST_BYTES, parse, read

CLEAN = """\
name: café
tasks:
  - dataset: digits   # small
    setting: concealed
    concealed: 0
methods: [clf]
search: {lr: [1e-3, 3e-3]}
"""


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \t\n\n").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace(": ", ":\t").encode(),
        f"---\n{CLEAN}...\n".encode(),
        CLEAN.rstrip().encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content)
    assert read(tmp_path / "a.yaml") == {
        "name": "café",
        "tasks": [{"dataset": "digits", "setting": "concealed", "concealed": 0}],
        "methods": ["clf"],
        "search": {"lr": [0.001, 0.003]},
    }


def test_scalars_mean_what_they_look_like():
    text = "[1e-3, 1E3, .5, -2, 10_000, 007, no, NA, None, 1:30, 2024-01-02, True, ~, '3', !!str 4, .nan]"
    expected = [
        0.001,
        1000.0,
        0.5,
        -2,
        10000,
        "007",
        "no",
        "NA",
        "None",
        "1:30",
        "2024-01-02",
        True,
        None,
        "3",
        "4",
        ".nan",
    ]
    assert [(type(value), value) for value in parse(text, "x")] == [(type(value), value) for value in expected]
    assert parse("{label: 1.10, lr: 1.10}", "x") == {"label": "1.10", "lr": 1.1}


def test_anchors_and_merge_keys():
    assert parse("a: &t {x: 1, y: 2}\nb: {<<: *t, y: 3}", "x")["b"] == {"x": 1, "y": 3}


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", r"line 3: a: this key is repeated \(first at .*line 1"),
        ("tasks:\n\t- x", "line 2: .*spaces, not tabs"),
        ("a: [1, 2\nb: 3", "line 2: this is not valid YAML.*from line 1"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: the tag .* is not allowed"),
        ("a: " + "[" * 100_000, "nested more than 20 deep"),
        ("a: &a [*a]", "an alias holds itself"),
        (BOMB, "over 100,000 values"),
        ("#" * (MOST_BYTES + 1), "over 256 KiB"),
        ("", "needs the keys `tasks` and `methods`"),
        ("PK\x03\x04", "not a YAML text file"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(CampaignError, match=message):
        resolved(tmp_path / "a.yaml")


@pytest.mark.parametrize("word", ["crème", "España", "città"])
def test_a_file_that_is_not_unicode_is_windows_1252(tmp_path, word):
    (tmp_path / "c.yaml").write_bytes(f"label: {word}\n".encode("cp1252"))
    assert read(tmp_path / "c.yaml")["label"] == word

"""A table reads the same in every format and encoding, or the error names what it is."""

import gzip
import sqlite3
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from surveys import command, read_rows, survey_json
from trees import KINDS, bands, images, table, task, trees
from veilbench import CampaignError
from veilbench.core.text import encoding_of
from veilbench.data.tabular import formats

CLEAN = trees(80).assign(height=lambda frame: frame.height.mask(frame.index == 7))
ARFF = "% Trees\n@RELATION trees\n" + "".join(f"@attribute {name} real\n" for name in CLEAN.columns[:3])
ARFF += "@attribute kind {ash,birch,cedar,elm}\n@data\n" + CLEAN.to_csv(index=False, header=False, na_rep="?")
WRITERS = {
    **{f"csv.{end}": lambda path: CLEAN.to_csv(path, index=False) for end in ("gz", "bz2", "xz", "zip")},
    "csv.zst": lambda path: path.write_bytes(pa.compress(CLEAN.to_csv(index=False).encode(), "zstd", asbytes=True)),
    "dta": lambda path: CLEAN.astype({"kind": "category"}).to_stata(path, write_index=False),
    "new.dta.gz": lambda path: CLEAN.to_stata(path, write_index=False, version=118),
    "arff": lambda path: path.write_text(ARFF),
    "feather": CLEAN.to_feather,
    "orc": CLEAN.to_orc,
    "json": lambda path: CLEAN.to_json(path, orient="records", indent=1),
    "columns.json": CLEAN.to_json,
    "jsonl": lambda path: CLEAN.to_json(path, orient="records", lines=True),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return task(table(tmp_path_factory.mktemp("clean"), CLEAN)).data.digest


@pytest.mark.parametrize("suffix", WRITERS)
def test_another_format_reads_like_csv(tmp_path, clean, suffix):
    WRITERS[suffix](path := tmp_path / f"t.{suffix}")
    data = task({"table": str(path), "label": "kind"}).data
    assert (data.digest, data.classes) == (clean, tuple(KINDS))


def test_stata_s_label_for_one_number_is_a_code(tmp_path):
    ages = [*range(20, 60), *[99] * 5, *range(20, 55)]
    CLEAN.assign(age=ages).to_stata(tmp_path / "t.dta", write_index=False, value_labels={"age": {99: "Refused"}})
    with pytest.raises(CampaignError, match=r"'Refused'.*`missing`"):
        task(dataset := {"table": str(tmp_path / "t.dta"), "label": "kind"})
    expected = table(tmp_path, CLEAN.assign(age=pd.Series(ages).replace(99, None)))
    assert task(dataset | {"missing": "Refused"}).data.digest == task(expected).data.digest


def zipped(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "kind\n")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (CLEAN.to_pickle, "is a Python pickle"),
        (CLEAN.to_html, "is HTML or XML"),
        (lambda path: CLEAN.to_sql("t", sqlite3.connect(path)), "is an SQLite database"),
        (lambda path: CLEAN.to_csv(path, compression="tar"), "is a tar"),
        (lambda path: path.write_bytes(b"$FL2@(#) IBM SPSS STATISTICS\0"), "is an SPSS file"),
        (lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\3")), "is an R data file"),
        (lambda path: zipped(path, "mimetype", "content.xml"), "is an OpenDocument file"),
        (lambda path: zipped(path, "train.csv", "test.csv"), "zip archive holds 'train.csv', 'test.csv'"),
        (lambda path: path.write_text(ARFF.replace("girth real", "girth string")), "not a whole ARFF file, or not of"),
    ],
    ids=range(9),
)
def test_any_other_format_is_named(tmp_path, write, message):
    write(tmp_path / "t.data")
    with pytest.raises(CampaignError, match=message):
        task({"table": str(tmp_path / "t.data"), "label": "kind"})


def test_the_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"kind,a\n" * 10_000))
    monkeypatch.setattr(formats, "MOST_BYTES", 5000)
    with pytest.raises(CampaignError, match="the limit is"):
        task({"table": str(tmp_path / "t.csv.gz"), "label": "kind"})


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "берёза дуб кедр ясень"),
        ("cp1251", "високий жоден низький середній"),
        ("cp1250", "buk dąb jodła świerk"),
        ("cp1250", "bříza dub jedle modřín"),
        ("cp1253", "δρυς οξιά πεύκο φτελιά"),
        ("shift_jis", "まつ 杉 松 桜"),
        ("cp1252", "año más niño señor"),
        *(("cp1252", f"ash birch cedar {name}") for name in ("é", "crème", "ñ", "£5", "Ää")),
    ],
)
def test_class_names_are_read_as_written(tmp_path, clean, encoding, names):
    dataset = table(tmp_path, CLEAN.replace(dict(zip(KINDS, names.split(), strict=True))), encoding=encoding)
    data = task(dataset).data
    assert (data.classes, data.digest) == (tuple(names.split()), clean)


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "José"), ("cp1250", "Łódź"), ("cp932", "東京都")])
def test_one_word_among_many_rows_of_ascii_shows_the_encoding(encoding, word):
    text = "1,ash,2.5\n" * 20_000 + f"2,{word},3.5\n"
    assert text.encode(encoding).decode(encoding_of(text.encode(encoding))) == text


NAMES = dict(zip(KINDS, ["берёза", "дуб", "кедр", "ясень"], strict=True))


def test_an_encoding_that_is_not_guessed_reaches_the_table_and_every_sheet(tmp_path, caplog):
    frame = CLEAN.replace(NAMES).assign(id=[f"ствол {i}" for i in range(80)])
    said = pd.DataFrame({"id": frame.id, "not": [*frame.kind[1:], frame.kind[0]]})

    def load(saved, **keys):
        sheet = table(tmp_path, said, "sheet.csv", encoding=saved)["table"]
        return task(table(tmp_path, frame, encoding=saved) | {"answers": sheet, **keys}, setting="complementary").data

    assert load("cp866", encoding="cp866").digest == load("utf-8").digest and "Unicode" not in caplog.text
    with pytest.raises(CampaignError, match="'cp1215' is no encoding"):
        load("utf-8", encoding="cp1215")

    photos = images(tmp_path / "photos", *bands(40))
    for old, new in NAMES.items():
        (tmp_path / "photos" / old).rename(tmp_path / "photos" / new)
    sheet = table(tmp_path, said[:40].assign(id=range(40)), "sheet.csv", encoding="cp866")["table"]
    assert task(photos | {"answers": sheet, "encoding": "cp866"}, setting="complementary").inspection.items == (32, 8)


@pytest.mark.parametrize(("encoding", "options"), [("cp1251", []), ("cp866", ["--encoding", "cp866"])])
def test_the_survey_s_commands_keep_ids_as_written(tmp_path, capsys, encoding, options):
    ids = [f"{name} {i}" for i in range(20) for name in ("Иванов", "Петрова")]
    people, sheet = table(tmp_path, pd.DataFrame({"id": ids}), encoding=encoding)["table"], tmp_path / "sheet.csv"
    command("survey", "ask", people, "--classes", "да,нет", "--shown", 1, "--out", sheet, *options)
    assert [row["id"] for row in read_rows(sheet)] == ids
    pd.read_csv(sheet).assign(answer="none").to_csv(sheet, index=False)  # in UTF-8, unlike the people
    assert survey_json(capsys, "audit", sheet, "--classes", "да,нет", "--people", people, *options)["answered"] == 40

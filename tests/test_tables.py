import csv

import pytest

from masc.errors import InputError
from masc.files import write_file
from masc.tables import as_csv, flattened, read_table

ROWS = [{"text": 'Well, "no"; never', "label": "1"}, {"text": "像风一样", "label": ""}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"Well, ""no""; never",1\n像风一样\n'),
        ("a.csv", '\ufeffMy data, 2026;\r\n;\r\n Text ;LABEL\r\n"Well, ""no""; never";1\r\n;\r\n像风一样;\r\n'),
        ("a.csv", ',text,label\n0,"Well, ""no""; never",1\n,text,label\n1,像风一样,\n'),
        ("a.TSV", 'text\tlabel\nWell, "no"; never\t1\n\n像风一样\t\n'),
        ("a.jsonl", '{"Text": "Well, \\"no\\"; never", "label": 1}\r\n\r\n{"text": " 像风一样", "label": null}'),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_table(tmp_path / name, ("text", "label")) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "sentence,label\nx,1\n", "no header row with the columns text, label"),
        ("a.csv", 'text,label\n"two\nlines",1\none, two,1\n', "line 4 has more cells"),
        ("a.csv", 'text,label\n"open,1\nx,1\n', "line 2 is not valid CSV"),
        ("a.csv", "text,label,Text\n", "column text twice"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.jsonl", '{"text": "x", "label": 1}\n{"text": "y"}', "line 2 has no field label"),
        ("a.jsonl", '{"text": ', "line 1 is not JSON"),
        ("a.xlsx", "PK", "save the sheet as CSV"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, ("text", "label"))


def test_written_cells_are_flat_and_never_formulas(tmp_path):
    write_file(
        tmp_path / "a.csv",
        as_csv(flattened([{"text": "=1+1", "gain": {"delta": -0.5, "interval": (-1, 0), "q": None}}])),
    )
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.DictReader(file)) == [
            {"text": "'=1+1", "gain.delta": "-0.5", "gain.interval.low": "-1", "gain.interval.high": "0"}
        ]

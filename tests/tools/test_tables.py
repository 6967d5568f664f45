"""Users' tables, in the forms in which they come."""

import gzip
import json
import os
import threading

import duckdb
import numpy as np
import pytest

from tskstream_worker.errors import Fatal
from tskstream_worker.settings import load_settings
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.table import open_table

PLAIN = "id,amount,city,vip,label\n7,1250.5,Zürich,true,1\n8,,NA,false,0\n9,-3,,true,\n"
ROWS = [
    (7, {"amount": 1250.5, "city": "Zürich", "vip": 1}, 1),
    (8, {"amount": None, "city": "NA", "vip": 0}, 0),
    (9, {"amount": -3, "city": None, "vip": 1}, None),
]
SEMICOLONS = PLAIN.replace(",", ";")
FLAT = [{"id": name, **features, "label": label} for name, features, label in ROWS]


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


class Read:
    def __init__(self, path, *settings, **flags):
        self.rows, self.rejected, self.times, self.weights = [], {}, [], []
        reading = Reading(load_settings(None, settings, {}), needs_label=True, **flags)
        with open_table(path, reading) as table:
            self.plan, self.notes, self.keys = table.plan, table.plan.notes, []
            for batch in table.pages():
                events = batch.events
                labels = [[*events.labels, None][code] for code in events.label]
                self.rows += zip(batch.ids, events.rows.to_features(), labels, strict=True)
                self.rejected |= batch.rejected
                self.times += [] if events.times is None else events.times.tolist()
                self.keys += [] if events.key is None else [events.keys[k] for k in events.key]
                self.weights += [] if events.weights is None else events.weights.tolist()
            assert len(table) == len(self.rows) + len(self.rejected)

    def column(self, name):
        return [features[name] for _, features, _ in self.rows]


@pytest.fixture
def read(tmp_path):
    def from_content(content, *settings, **flags):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return Read(tmp_path / "table", *settings, **flags)

    return from_content


FORMS = {
    "plain": PLAIN,
    "semicolons": SEMICOLONS,
    "tabs": PLAIN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "title from Windows": '\ufeff"Orders, March"\r\n\r\n' + PLAIN.replace("\n", "\r\n"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2).rstrip(),
    "empty rows": "\n" + PLAIN.replace("\n", "\n\n,,,,\n"),
    "title": "Orders, March\n\n" + PLAIN,
    "padded title": "Orders;;;;\n;;;;\n" + SEMICOLONS,
    "title of two lines": '"Orders\nof March"\n' + PLAIN,
    "letter case": PLAIN.replace("label", " Label").replace("true", "TRUE").replace("id", "ID"),
    "spaces": PLAIN.replace(",", " , "),
    "quotes": PLAIN.replace("Zürich", '"Zürich"').replace("1250.5", '"1250.5"'),
    "trailing delimiter": PLAIN.replace("\n", ",\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(PLAIN.splitlines())),
    "decimal comma": SEMICOLONS.replace("1250.5", "1.250,5"),
    "money": PLAIN.replace("1250.5", '"$1,250.50"').replace("-3", "−$3"),
    "negatives in brackets": PLAIN.replace("-3", "($3.00)"),
    "trailing minus": SEMICOLONS.replace("1250.5", "1.250,5").replace("-3", "3,00-"),
    "missing in words": PLAIN.replace("8,,", "8,N/A,").replace("true,\n", "true,NA\n"),
    "infinity": PLAIN.replace("8,,", "8,inf,"),
    "labels as floats": PLAIN.replace(",1\n", ",1.0\n"),
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "flat JSON": lines(FLAT),
    "JSON array": json.dumps(FLAT, indent=2),
    "messages": lines({"id": n, "features": f, "label": y, "sent_by": "me"} for n, f, y in ROWS),
    "JSON from Windows": "\ufeff" + lines(FLAT).replace("\n", "\r\n\r\n"),
    "JSON array from Windows": "\ufeff" + json.dumps(FLAT, indent=2).replace("\n", "\r\n"),
    "JSON with CR": lines(FLAT).replace("\n", "\r"),
    "gzipped JSON": gzip.compress(lines(FLAT).encode()),
    "JSON in UTF-16": lines(FLAT).encode("utf-16"),
    "JSON letter case": lines(FLAT).replace("label", "Label").replace('"id"', '"ID"'),
    "Kafka Connect": lines(
        {"schema": {"type": "struct", "fields": []}, "payload": r} for r in FLAT
    ),
    "joined events": lines(
        {"id": n, "features": f, "label": y, "served": {"model_id": "a"}} for n, f, y in ROWS
    ),
    "JSON with NaN": lines(FLAT).replace('"amount": null', '"amount": NaN'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(read, form):
    table = read(FORMS[form])
    assert table.rows == ROWS and not table.rejected
    assert type(table.rows[0][2]) is int


def test_an_absent_key_stays_absent(read):
    table = read(lines({k: v for k, v in row.items() if v is not None} for row in FLAT))
    assert table.rows == [(n, {k: v for k, v in f.items() if v is not None}, y) for n, f, y in ROWS]


def test_parquet_reads_the_same(tmp_path):
    (tmp_path / "t.csv").write_text(PLAIN, "utf-8")
    duckdb.read_csv(str(tmp_path / "t.csv")).write_parquet(str(tmp_path / "t.parquet"))
    assert Read(tmp_path / "t.parquet").rows == ROWS


def test_a_pipe_reads_the_same(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[PLAIN.encode()], daemon=True).start()
    assert Read(pipe).rows == ROWS


def test_names_of_files_and_columns_are_only_text(tmp_path):
    (folder := tmp_path / "label=9").mkdir()
    (folder / "it's 1.csv").write_text("other,label\n5,5\n")
    names = ["x'); DROP TABLE t; --", 'say "hi"', "a/b~0", "*", "c0", "flaw"]
    row = dict(zip(names, range(6), strict=True))
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    for content in f"{header},label\n0,1,2,3,4,5,a\n", lines([row | {"label": "a"}]):
        (path := folder / "it's [1]*.csv").write_text(content)
        assert Read(path).rows == [(1, row, "a")]


def test_a_stray_word_far_down_costs_only_its_row(read):
    table = read("x,label\n" + "1.5,a\n" * 30_000 + "abc,a\n?,a\n2,b\n")
    assert table.rejected == {30_001: "feature 'x' is numeric, and its text is not a number"}
    assert table.rows[-2:] == [(30_002, {"x": None}, "a"), (30_003, {"x": 2}, "b")]


def test_a_column_that_turns_to_words_late_is_categories_from_its_first_row(read):
    content = "doors,label\n" + "2,a\n" * 25_000 + "5more,b\n" * 5000
    table = read(content)
    assert table.column("doors")[::25_000] == ["2", "5more"] and "'doors' mixes" in table.notes[0]
    assert len(read(content, "features.numeric=doors").rejected) == 5000


def test_ragged_rows_are_rejected_and_cells_may_span_lines(read):
    table = read('x,y,label\n1,"a,\nb",p\n2,q\n3,c,p,,7\n4,5" disk,q\n')
    assert table.column("y") == ["a,\nb", '5" disk']
    assert "fewer cells" in table.rejected[2] and "more cells" in table.rejected[3]


def test_bad_messages_cost_only_themselves(read):
    good = {"features": [1, 2], "label": "1", "weight": 2}
    bad = [[], {**good, "features": [[1], 2]}, {**good, "weight": -1}, {"id": 1, "retract": True}]
    table = read(lines([good]) + "{oops\n" + lines([*bad, {"features": [3, 4], "label": 1.0}]))
    assert list(table.rejected) == [2, 3, 4, 5, 6] and table.weights == [2, 1]
    assert [row[1:] for row in table.rows] == [([1, 2], "1"), ([3, 4], 1)]


def test_a_label_may_first_come_far_down(read):
    table = read(lines([{"x": 1}] * 12_000 + [{"x": 2, "Label": "a"}]))
    assert table.rows[-2:] == [(12_000, {"x": 1}, None), (12_001, {"x": 2}, "a")]


def test_keys_that_never_repeat_are_read_and_counted_only_up_to_the_limit(read):
    table = read(lines({f"k{n}": 1, "label": "a"} for n in range(6000)))
    assert table.rows[-1] == (6000, {"k5999": 1}, "a") and len(table.plan.features) == 1024


@pytest.mark.parametrize(
    "shaped",
    [
        lambda marks: {"x": 1, **marks},
        lambda marks: {"features": {"x": 1}, **marks},
        lambda marks: {"features": {"x": 1, **marks}},
    ],
    ids=["flat", "beside the features", "among the features"],
)
def test_flags_name_fields_of_json_which_are_then_not_features(read, shaped):
    first = {"At": "31/01/2027", "shop": {"no": 7}, "part": "Test"}
    marks = [first, first | {"At": None}, first | {"shop": {}}, first | {"At": "01/02/2027"}]
    content = "{oops\n" + lines(shaped(each) | {"label": "a"} for each in marks)
    table = read(content, "scope=key", time="at", key="shop.no", split="part")
    assert table.rows == [(2, {"x": 1}, "a"), (5, {"x": 1}, "a")]
    assert table.times == [1_801_353_600_000, 1_801_440_000_000] and table.keys == ["7", "7"]
    assert list(table.rejected) == [1, 3, 4] and "not JSON" in table.rejected[1]
    assert "does not hold a time" in table.rejected[3] and "key" in table.rejected[4]


def test_fields_and_features_settings_apply(read):
    message = {"data": {"card": {"age": 3}, "id": 4, "secret": "x"}, "meta": {"n": "e", "y": True}}
    fields = "fields.features=data", "fields.id=meta.n", "fields.label=meta.y"
    table = read(lines([message]), *fields, "features.ignored=secret")
    assert table.rows == [("e", {"card.age": 3, "id": 4}, True)]
    assert read("weight,label\n70,a\n").rows == [(1, {"weight": 70}, "a")]


def test_paths_may_lead_into_an_envelope_and_through_names_with_dots(read):
    payload = {"after": {"x": 1}, "y": "a", "v1.2": {"at": "2027-01-31"}}
    content = lines([{"schema": {"type": "struct", "fields": []}, "payload": payload}])
    table = read(
        content, "fields.features=payload.after", label="payload.y", time="payload.v1.2.at"
    )
    assert table.rows == [(1, {"x": 1}, "a")] and table.times == [1_801_353_600_000]


def test_labels_that_look_like_an_accountants_numbers_stay_as_written(read):
    assert [row[2] for row in read("x,label\n1,2-\n1,2\n1,(3)\n").rows] == ["2-", "2", "(3)"]


def test_ids_come_back_digit_for_digit(read):
    for odd in "12345678901234567890", "007":
        assert [row[0] for row in read(f"id,x,label\n{odd},1,a\n8,1,a\n").rows] == [odd, "8"]


@pytest.mark.parametrize(
    ("cell", "time_format"),
    [
        ("2027-01-31", None),
        ("2027-01-31T01:00:00+01:00", None),
        ("20270131", None),
        ("1801353600", None),
        ("1801353600000", None),
        ("31/01/2027", "%d/%m/%Y"),
        ("20849", "d"),
        ("31 Jan 2027", None),
        ("31-JAN-27", None),
        ("31JAN2027:00:00:00", None),
        ("31st of January 2027", None),
        ('"January 31, 2027 at 12:00 AM"', None),
        ('"Sun, 31 Jan 2027 01:00:00 +0100"', None),
        ("Sun Jan 31 00:00:00 UTC 2027", None),
        ("30/Jan/2027:19:00:00 -0500", None),
        ("31/01/2027", None),
        ("31.01.27 0:00", None),
        ("1/31/2027 12:00:00.000000000 AM", None),
        ("1/30/27 7:00 PM -05:00", None),
        ("2027.01.31", None),
        ("2027-01-31 12:00 am", None),
    ],
)
def test_times(read, cell, time_format):
    table = read(f"at,x,label\n{cell},1,a\nsoon,1,a\n", time="at", time_format=time_format)
    assert table.times == [1_801_353_600_000] and table.rows[0][1] == {"x": 1}
    assert table.rejected == {2: "column 'at' does not hold a time"}


@pytest.mark.parametrize(
    ("plain", "month_and_day"), [("13/03/2027 08:00", "02-01"), ("03/13/2027 08:00", "01-02")]
)
def test_one_row_far_down_shows_whether_days_or_months_come_first(read, plain, month_and_day):
    table = read("at,x,label\n" + "01/02/2027 17:30,1,a\n" * 12_000 + f"{plain},1,a\n", time="at")
    expected = np.array([f"2027-{month_and_day}T17:30", "2027-03-13T08:00"], "datetime64[ms]")
    assert table.times[::12_000] == expected.astype(int).tolist() and not table.rejected


def test_flags_settle_what_the_file_leaves_open(read):
    content = "x;label\n1,234;é\n".encode("cp1252")
    assert read(content, decimal=",", encoding="cp1252").rows == [(1, {"x": 1.234}, "é")]
    assert read(content, decimal=".", encoding="cp1252").column("x") == [1234]


REFUSALS = {
    "it is empty": ("\n", {}),
    "no rows below": ("x,label\n", {}),
    "one column": ("x label\n1 a\n", {}),
    "add a header": ("1,2,a\n3,4,b\n", {}),
    "no column 'label': give --label one of 'x', 'class'": ("x,class\n1,a\n", {}),
    "several columns are named 'x'": ("x,x,label\n1,2,a\n", {}),
    "'1,234', whose comma may mark decimals or thousands": ("x;label\n1,234;a\n", {}),
    "'soon', which is not a time": ("t,x,label\nsoon,1,a\n", {"time": "t"}),
    "both '13/1/27' and '1/13/27'": (
        "t,x,label\n13/1/27,1,a\n1/13/27,1,a\n1/2/27,1,a\n",
        {"time": "t"},
    ),
    "'01/02/2027', whose day or month may come first": (
        "t,x,label\n01/02/2027,1,a\n",
        {"time": "t"},
    ),
    "'dev', which is not `train` or `test`": ("s,x,label\ndev,1,a\n", {"split": "s"}),
    "line 3 opens a quote": ('x,label\n1,a\n2,"b\n3,c\n', {}),
    "give its --encoding": (b"x,label\n" + b"1,a\n" * 300_000 + b"1,\xe9\n", {}),
    "a workbook": (b"PK\x03\x04rest", {}),
    "ended before": (gzip.compress(PLAIN.encode())[:30], {}),
    "one whole object on each line": (json.dumps(FLAT[0], indent=2), {}),
    "no column to use as a feature": (lines([{"id": 1, "label": "a"}]), {}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(read, cause):
    content, flags = REFUSALS[cause]
    with pytest.raises(Fatal, match=f"cannot read .*table: .*{cause}"):
        read(content, **flags)

"""Files as people save them give the clean file's table, or a clear message."""

import numpy as np
import pandas as pd
import pytest

from skmia._cli._data import load
from skmia._cli._parser import make_parser
from skmia.datasets._download import data_folder


def read(path, *options, target="outcome"):
    arguments = ["audit", str(path), "--target", target, *options]
    return load([str(path)], make_parser().parse_args(arguments)).frame


def expected_frame(people):
    days = (people["Joined"] - pd.Timestamp("1970-01-01")).dt.days
    frame = people.assign(Joined=days).astype({"Age": float, "Joined": float})
    return frame.astype({"City": "category", "Outcome": "category"})


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


FORMS = {
    "clean": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "thousands": lambda f: csv(f, float_format="${:,.2f}".format),
    "BOM": lambda f: csv(f).encode("utf-8-sig"),
    "UTF-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "UTF-16 without BOM": lambda f: csv(f).encode("utf-16-be"),
    "Windows-1252": lambda f: csv(f).encode("cp1252"),
    "CRLF": lambda f: csv(f, lineterminator="\r\n"),
    "CR": lambda f: csv(f, lineterminator="\r"),
    "title": lambda f: "Customers, by outcome\nExported today\n\n" + csv(f),
    "padded title": lambda f: (
        "Customers;;;;\nTarget;Outcome;;;\n;;;;\n" + csv(f, sep=";")
    ),
    "Excel's hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "empty rows": lambda f: csv(f).replace("no\n", "no\n\n,,,,\n"),
    "headers": lambda f: csv(f.rename(columns=lambda name: f" {name.upper()} ")),
    "spaces": lambda f: csv(f).replace(",yes", ",  yes "),
    "?": lambda f: csv(f, na_rep="?"),
    "NA": lambda f: csv(f, na_rep="NA"),
    "index": lambda f: csv(f, index=True),
    "trailing separators": lambda f: csv(f).replace("\n", ",\n"),
    "footer": lambda f: csv(f) + "Total,720000,,,\nConfidential\n",
    "two exports": lambda f: csv(f[:99]) + csv(f[99:]),
    "day first": lambda f: csv(f, date_format="%d.%m.%Y"),
    "month first": lambda f: csv(f, date_format="%m/%d/%Y"),
}


def assert_same(found, people):
    expected = expected_frame(people)
    pd.testing.assert_frame_equal(
        found.set_axis(expected.columns, axis=1), expected, check_index_type=False
    )


@pytest.mark.parametrize("form", FORMS)
def test_text_files(people, tmp_path, form):
    content, path = FORMS[form](people), tmp_path / "people.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_same(read(path), people)


def test_parquet_and_xlsx(people, tmp_path):
    pytest.importorskip("pyarrow")
    pytest.importorskip("openpyxl")
    people.to_parquet(tmp_path / "people.parquet")
    assert_same(read(tmp_path / "people.parquet"), people)
    path = tmp_path / "people.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame(["About"]).to_excel(book, sheet_name="cover", index=False)
        people.to_excel(book, sheet_name="2024", index=False, startrow=2, startcol=1)
        book.sheets["2024"]["A1"] = "Customers"
    assert_same(read(path), people)
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        people[:30].assign(Age="=1+1").to_excel(book, sheet_name="2025", index=False)
    with pytest.raises(ValueError, match="'2024', '2025'.*--sheet"):
        read(path)
    assert_same(read(path, "--sheet", "2024"), people)
    with pytest.raises(
        ValueError, match="line 2: the formula =1\\+1 has no stored value"
    ):
        read(path, "--sheet", "2025")


def test_raw_uci_files_equal_the_loaders(adult, credit):
    for name, expected in [
        ("adult.data", adult.frame[~adult.is_test]),
        ("adult.test", adult.frame[adult.is_test]),
        ("german.data", credit.frame.assign(**{"class": 1 + (credit.target == "bad")})),
    ]:
        found = read(data_folder(None) / name, "--no-header", target="last")
        assert found.shape == expected.shape
        cells = [frame.to_numpy(object, na_value="?") for frame in (found, expected)]
        assert np.array_equal(*cells)


def test_it_says_what_was_dropped_and_how_columns_were_typed(people, tmp_path, capsys):
    people.loc[[0, 9], "Outcome"] = np.nan
    (tmp_path / "p.csv").write_text("Title\n" + csv(people))
    assert read(tmp_path / "p.csv").index[:2].tolist() == [1, 2]
    said = capsys.readouterr().err
    assert "skipped line 1 above" in said
    assert "dropped 2 rows without a label: lines 3, 12" in said
    assert "as number: Age, Net income (2 missing)" in said
    assert "as date: Joined" in said


ROWS = "".join(f"{n},x,{n % 2}\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,outcome\n", "no records"),
        ("a,b,outcome\n1,2,3\n", "1 labelled rows"),
        ("a,b,outcomes\n" + ROWS, "Did you mean 'outcomes'"),
        (ROWS, "--no-header"),
        ("a,A ,outcome\n" + ROWS, "2 columns named 'a'"),
        ("a,b,outcome\n1,2,3,4\n" + ROWS, "line 2: 4 cells where 3"),
        ("a,b,outcome\n1,2\n" + ROWS, "line 2: 2 cells where 3"),
        ('a,b,outcome\n1,"open,0\n' + ROWS, "quotation mark from line 2"),
        ("a,b,outcome\n1O,x,0\n" + ROWS, "line 2, column 'a': '1O' is not a number"),
        ("a,b,outcome\ninf,x,0\n" + ROWS, "'inf' is not a number"),
        ("a,b,outcome\n5%,x,0\n" + ROWS, "another unit"),
        ('a,b,outcome\n"1,234",x,0\n' + ROWS, "'1,234' could hold.*--decimal"),
        ("a;b;outcome\n1.234;x;0\n" + ROWS.replace(",", ";"), "--decimal"),
        ("a,b,outcome\n" + ROWS.replace("x", "01/02/2024"), "day first or month first"),
        ("a,b,outcome\n" + "1,x,Yes\n1,x,yes\n" * 15, "both 'Yes' and 'yes'"),
        ("a;b,outcome\n" + ROWS.replace(",x", ";x"), "semicolons or by commas"),
        ("\0\1\2\3\0\0\0\5" * 9, "not text"),
    ],
)
def test_bad_and_ambiguous_files(tmp_path, content, message):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "bad.csv")


def test_options_settle_what_is_ambiguous(tmp_path):
    path = tmp_path / "doubt.csv"
    path.write_text('a,b,outcome\n"1,234",x,0\n' + ROWS)
    assert read(path, "--decimal", "comma")["a"][0] == 1.234
    assert read(path, "--decimal", "point")["a"][0] == 1234
    assert read(path, "--categorical", "A")["a"][0] == "1,234"


def test_the_size_limit_is_checked_before_reading(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(ValueError, match="600 MB, and the limit is 500 MB"):
        read(tmp_path / "huge.csv")


def test_booleans_in_any_case_and_full_width_digits(tmp_path):
    path = tmp_path / "typed.csv"
    path.write_text(
        "a,b,outcome\n" + "\uff11\uff12,TRUE,true\n3,false,False\n" * 10, "utf-8"
    )
    assert read(path)[:2].to_numpy().tolist() == [[12, True, True], [3, False, False]]

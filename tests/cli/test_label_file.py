import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scsemigcn_scanpy._cli.label_file import Layout, read_label_file
from scsemigcn_scanpy._cli.spreadsheet import write_csv

CELLS = {"AAAC-1", "AACG-1", "ACGT-1", "CCCT-1"}
CLEAN = {"AAAC-1": "B cell", "AACG-1": "β cell"}


@pytest.fixture
def read(tmp_path):
    def read(content, cells=CELLS, **layout):
        path = tmp_path / "labels.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_label_file(path, cells, Layout(**layout))

    return read


SAME = {
    "clean": "barcode,label\nAAAC-1,B cell\nAACG-1,β cell\n",
    "no header": "AAAC-1,B cell\nAACG-1,β cell",
    "semicolons": "barcode;label\nAAAC-1;B cell\nAACG-1;β cell\n",
    "tabs": "barcode\tlabel\nAAAC-1\tB cell\nAACG-1\tβ cell\n",
    "BOM and CRLF": "\ufeffbarcode,label\r\nAAAC-1,B cell\r\nAACG-1,β cell\r\n",
    "BOM and no header": "\ufeffAAAC-1,B cell\rAACG-1,β cell\r",
    "blank rows": "\nbarcode,label\n\nAAAC-1,B cell\n,\nAACG-1,β cell\n,\n\n",
    "title": "Labels, round 1;\nExported;2024\n;\nBarcode;Cell type\nAAAC-1;B cell\nAACG-1;β cell\n",
    "title and no header": "My cells,\nAAAC-1,B cell\nAACG-1,β cell\n",
    "separator line": "sep=;\nbarcode;label\nAAAC-1;B cell\nAACG-1;β cell\n",
    "extra columns": "note,label,score,barcode\nsure,B cell,1,AAAC-1\n,β cell,2,AACG-1\n",
    "empty columns": ",barcode,label,,\n,AAAC-1,B cell,,\n,AACG-1,β cell,,\n",
    "trailing delimiter": "barcode,label\nAAAC-1,B cell,\nAACG-1,β cell,\n",
    "padding": 'barcode , label\n AAAC-1 , "B cell"\nAACG-1,β\u00a0cell\u00a0\n',
    "repeated alike": "barcode,label\nAAAC-1,B cell\nAACG-1,β cell\nAAAC-1,B cell\nAACG-1,\n",
    "two files joined": "barcode,label\nAAAC-1,B cell\nbarcode,label\nAACG-1,β cell\n",
    "not yet labelled": "barcode,label\nACGT-1,\nAAAC-1,B cell\nCCCT-1\nAACG-1,β cell\n",
    "R write.csv": '"","x"\n"AAAC-1","B cell"\n"AACG-1","β cell"\n"ACGT-1",NA\n',
    "R row numbers": '"","cell","ident"\n"1","AAAC-1","B cell"\n"2","AACG-1","β cell"\n',
    "R write.table": '"cell_type" "n"\n"AAAC-1" "B cell" 4\n"AACG-1" "β cell" 5\n',
    "R write.table, numbered": "barcode\tlabel\n1\tAAAC-1\tB cell\n2\tAACG-1\tβ cell\n",
    "Loupe": "Barcode,My category\nAAAC-1,B cell\nAACG-1,β cell\n",
    "cellxgene": "# Generated on 2024, by cellxgene\nindex,mine\nAAAC-1,B cell\nAACG-1,β cell\nACGT-1,unassigned\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_gives_the_labels_of_the_clean_file(read, content):
    assert read(content) == CLEAN


REFUSED = {
    "absent": ("barcode,label\nAAAC-1,B\nGGGG-1,T\n", r"1 barcode.* not in the data: 'GGGG-1'.* line 3"),
    "absent and first": ("barcode,label\nGGGG-1,T\nAAAC-1,B\n", "'GGGG-1'.* line 2"),
    "absent where a header would be": ("GGGG-1,T\nAAAC-1,B\n", "'GGGG-1'.* line 1"),
    "label without a barcode": ("barcode,label\n,T\nAAAC-1,B\n", "not in the data.* line 2"),
    "suffix lost": ("barcode,label\nAAAC,B\n", "none of the data's barcodes, such as 'AAAC-1'.*'AAAC,B'"),
    "empty": ("", "none of the data's barcodes"),
    "two labels": ("barcode,label\nAAAC-1,B\n\nAAAC-1,T\n", "'AAAC-1' is 'B' on line 2 and 'T' on line 4"),
    "mixed delimiters": ("barcode,label\nAAAC-1,B\nAACG-1;T\n", "'AACG-1;T'"),
    "unquoted comma": ("barcode,label\nAAAC-1,T, CD4\nAACG-1,T, CD8\n", "line 2 has more values"),
    "open quote": ('barcode,label\nAAAC-1,"B\nAACG-1,T\n', "line 2 has a stray quotation mark"),
    "two stray quotes": ('barcode,label\nAAAC-1,"B\nAACG-1,T"\n', "line 2.* holds a line break"),
    "barcodes alone": ("AAAC-1\nAACG-1\n", "no column of labels"),
    "two label columns": ("barcode,label,cell_type\nAAAC-1,B,T\n", "'label', 'cell_type'.*--label-column"),
    "no plain label column": ("barcode,coarse,fine\nAAAC-1,T,CD4\n", "'coarse', 'fine'.*--label-column"),
    "unknown header": ("Zelle,Typ\nAAAC-1,B\n", "'Zelle'.*--barcode-column"),
    "not UTF-8": ("barcode,label\nAAAC-1,naïve\n".encode("cp1252"), "CSV UTF-8.*--encoding"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=rf"labels\.csv.*{cause}"):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    table = "Zelle,grob,fein\nAAAC-1,T,naïve\n"
    named = {"barcode_column": "Zelle", "label_column": "fein"}
    assert read(table.encode("utf-16"), encoding="utf-16", **named) == {"AAAC-1": "naïve"}
    with pytest.raises(ValueError, match=r"named 'fine'.*'Zelle', 'grob', 'fein'"):
        read(table, barcode_column="Zelle", label_column="fine")


def test_text_stays_text(read):
    table, cells = "barcode,label\n001,1\n1,1.0\n1e3,=x\n002,NA\n", {"001", "1", "1e3", "002"}
    expected = {"001": "1", "1": "1.0", "1e3": "=x"}
    assert read(table, cells) == expected
    assert read(table, cells, unlabeled=["?"]) == {**expected, "002": "NA"}


def test_numbered_cells_are_told_from_row_numbers_and_labels(read):
    cells = set("012345")
    assert read('"","label","barcode"\n1,0,4\n2,1,5\n', cells) == {"4": "0", "5": "1"}
    assert read("4,0\n5,1\n", cells) == {"4": "0", "5": "1"}
    with pytest.raises(ValueError, match="--barcode-column"):
        read('"","who","label"\n1,4,B\n2,5,T\n', cells)


TEXT = st.text("=+-@'\",; #a1β", min_size=1, max_size=5).filter(lambda text: text == text.strip())


@given(st.dictionaries(TEXT, TEXT, min_size=1, max_size=4))
@settings(max_examples=100)
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(pd.DataFrame({"barcode": list(labels), "label": list(labels.values())}), path)
    assert not any(text[0] in "=+-@" for text in pd.read_csv(path, dtype=str).to_numpy().ravel())
    assert read_label_file(path, set(labels), Layout(unlabeled=[])) == labels

"""A workbook past the cell limit is refused from its XML, before calamine loads it."""

import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.errors import InputError
from kda_helpers.io.sheet_size import check_archive_size, check_xlsx_size
from tests.support import (
    make_ratings,
    make_sample,
)


def write_xlsx(path, sheet_xml):
    openpyxl.Workbook().save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in (parts | {"xl/worksheets/sheet1.xml": sheet_xml}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("dimension", ["", "A1", "A1:B2", "A1:AD200"])
@pytest.mark.parametrize("has_addresses", [True, False])
@pytest.mark.parametrize("prefix", ["", "x:"])
def test_xlsx_limit_is_exact_however_the_sheet_is_written(tmp_path, dimension, has_addresses, prefix):
    def format_row(row):
        addresses = [f' r="{openpyxl.utils.get_column_letter(column)}{row}"' for column in range(1, 31)]
        return (
            "<@row>"
            + "".join(f"<@c{address * has_addresses}><@v>1</@v></@c>" for address in addresses)
            + "</@row>"
        )

    stated = f'<@dimension ref="{dimension}"/>' if dimension else ""
    xml = (
        f"<@worksheet>{stated}<@sheetData>{''.join(map(format_row, range(1, 201)))}</@sheetData></@worksheet>"
    )
    path = write_xlsx(tmp_path / "survey.xlsx", xml.replace("@", prefix))
    check_xlsx_size(path, ["Sheet"], max_cells=6000)
    with pytest.raises(kda.InputError, match="Too many cells: 6,000"):
        check_xlsx_size(path, ["Sheet"], max_cells=5999)


def test_xlsx_past_the_real_limit_is_refused_before_loading(tmp_path):
    # Its contents are no valid sheet, so only a check before loading can give this message.
    path = write_xlsx(tmp_path / "survey.xlsx", b'<dimension ref="A1:CW1000000"/>'.ljust(101_000_000))
    with pytest.raises(kda.InputError, match="Too many cells: 101,000,000"):
        kda.analyze(path)


def test_ods_repeats_count_but_trailing_blanks_do_not(tmp_path):
    def format_row(row_count, cells):
        blanks = '<table:table-cell table:number-columns-repeated="900"/>'
        return f'<table:table-row table:number-rows-repeated="{row_count}">{cells}{blanks}</table:table-row>'

    def write_ods(row_count):
        cell = '<table:table-cell office:value-type="float" table:number-columns-repeated="100"/>'
        sheet = (
            f'<table:table name="a">{format_row(row_count, 2 * cell)}{format_row(10**6, "")}</table:table>'
        )
        with zipfile.ZipFile(tmp_path / "survey.ods", "w") as archive:
            archive.writestr("content.xml", 2 * sheet)
        return tmp_path / "survey.ods"

    check_archive_size(write_ods(500_000))
    with pytest.raises(kda.InputError, match="Too many cells: 100,000,200"):
        kda.analyze(write_ods(500_001))


def test_xlsb_stated_size_is_checked(tmp_path):
    record = b"\x94\x01\x10" + struct.pack("<4I", 0, 199, 0, 29)
    with zipfile.ZipFile(path := tmp_path / "survey.xlsb", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.bin", b"\x81\x01\x00" + record + np.zeros(6000).tobytes())
    check_archive_size(path, max_cells=6000)
    with pytest.raises(kda.InputError, match="Too many cells: 6,000"):
        check_archive_size(path, max_cells=5999)


def test_distant_cell_raises_with_its_address(tmp_path):
    with pd.ExcelWriter(tmp_path / "survey.xlsx", engine="xlsxwriter") as book:
        make_ratings().to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"].write("CQ1048576", "oops")
    with pytest.raises(InputError, match="far outside its table, at CQ1048576"):
        make_sample(tmp_path / "survey.xlsx")


def test_distant_formatting_is_ignored(tmp_path):
    with pd.ExcelWriter(tmp_path / "survey.xlsx", engine="xlsxwriter") as book:
        make_ratings().to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"].write_blank("CQ1048576", None, book.book.add_format({"bold": True}))
    assert len(make_sample(tmp_path / "survey.xlsx")) == 400

"""The workbook's index, order of sheets and banner table."""

import pytest

from tests.render.support import open_workbook


def test_the_workbook_has_an_index_the_answer_first_and_every_table(report):
    workbook = open_workbook(report)
    assert workbook.sheetnames[:2] == ["Index", "Summary"] and len(workbook.sheetnames) <= 13
    assert workbook.sheetnames[-3:] == ["All methods", "Evidence", "Data"]
    assert all(sheet.freeze_panes for sheet in workbook)
    links = [cell for row in workbook["Index"].iter_rows() for cell in row if cell.hyperlink]
    assert [cell.value for cell in links if cell.column == 1] == workbook.sheetnames[1:]
    for cell in links:
        sheet, address = cell.hyperlink.location.rsplit("!")
        assert cell.column == 1 or workbook[sheet.strip("'")][address].value == cell.value
    cells = [
        cell for sheet in workbook for row in sheet.iter_rows() for cell in row if cell.value is not None
    ]
    assert all(cell.data_type == "s" or cell.number_format.startswith("#,##0") for cell in cells)
    texts = {cell.value for cell in cells}
    assert {b.caption for section in report.sections for b in section.exhibits if b.name} <= texts


def test_the_banner_sheet_has_each_groups_mean_base_and_letter(report, assert_wording):
    rows, data = list(open_workbook(report)["Banner"].values), report.sample.data
    assert rows[1][2:] == ("Everyone", "=South", "North") and rows[2][3:] == ("A", "B")
    start = next(index for index, row in enumerate(rows) if row[0] == "a")
    by_region = data.groupby(data["region"].astype(str))["a"]
    assert rows[start][2:] == pytest.approx((data["a"].mean(), *by_region.mean()))
    assert [mark or "" for mark in rows[start + 1][2:]] == ["", "", "A"]
    assert rows[start + 3][2:] == (600, *by_region.size())
    assert_wording(rows[start + 3][1])

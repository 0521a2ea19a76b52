import highdicom as hd
import pytest
from pydicom import dcmread

from tests.conversion.export.outputs import CHECKS, PDF, export_report, source


def test_structured_report_holds_the_verdict_and_each_check(tmp_path):
    path, _ = export_report(tmp_path, [source(tmp_path)])
    verdict, _, *checks = hd.sr.srread(path).content[0].ContentSequence
    found = [{each.name.meaning: each.value for each in check.ContentSequence} for check in checks]
    assert verdict.value == "Held"
    assert [(each["Name"], each["Reason"]) for each in found] == [(each.name, each.reason) for each in CHECKS]
    assert [each["Passed"].meaning for each in found] == ["Yes", "No", "Yes", "Yes"]
    assert [each.get("Value") for each in found] == [99.5, pytest.approx(1 / 3), None, None]
    assert [each.get("Limit") for each in found] == [95, 0.1, 3, None]


def test_pdf_comes_back_byte_for_byte(tmp_path):
    dataset = dcmread(export_report(tmp_path, [source(tmp_path)])[1])
    assert dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength] == PDF

"""A case's report as a Structured Report and as an Encapsulated PDF."""

from collections.abc import Sequence
from math import isfinite

from highdicom.sr import (
    CodeContentItem,
    CodedConcept,
    ContainerContentItem,
    ContentSequence,
    NumContentItem,
    TextContentItem,
)
from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage, EncapsulatedPDFStorage

from conversion.checks.check import Check
from conversion.dicom.series import OWN_MANUFACTURER
from conversion.dicom.stack import Stack
from conversion.export.files import item, new_uid
from conversion.export.identity import PRIVATE_SCHEME
from conversion.export.references import instance_references, study_references

_YES = CodedConcept("373066001", "SCT", "Yes")
_NO = CodedConcept("373067005", "SCT", "No")
_UCUM = {"": "1", "%": "%", "mm": "mm", "ml": "ml", "g/cm3": "g/cm3", "HU": "[hnsf'U]"}


def structured_report_attributes(
    checks: Sequence[Check], verdict: str, made_by: str, sources: Sequence[Stack]
) -> Dataset:
    dataset = item(
        SOPClassUID=ComprehensiveSRStorage,
        SOPInstanceUID=new_uid(),
        Modality="SR",
        InstanceNumber=1,
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",
        PerformedProcedureCodeSequence=[],
        ReferencedPerformedProcedureStepSequence=[],
        CodingSchemeIdentificationSequence=[
            item(CodingSchemeDesignator=PRIVATE_SCHEME, CodingSchemeName=f"{OWN_MANUFACTURER} report terms")
        ],
        PertinentOtherEvidenceSequence=study_references(sources, instances_keyword="ReferencedSOPSequence"),
    )
    dataset.update(ContainerContentItem(_term("Case report"), is_content_continuous=False))
    dataset.ContentSequence = [_text("Verdict", verdict), _text("Made by", made_by), *map(_check, checks)]
    return dataset


def pdf_attributes(pdf: bytes, title: str, sources: Sequence[Stack]) -> Dataset:
    return item(
        SOPClassUID=EncapsulatedPDFStorage,
        SOPInstanceUID=new_uid(),
        Modality="DOC",
        InstanceNumber=1,
        ConversionType="WSD",
        AcquisitionDateTime="",
        BurnedInAnnotation="YES",
        DocumentTitle=title,
        ConceptNameCodeSequence=[],
        SourceInstanceSequence=instance_references(sources),
        MIMETypeOfEncapsulatedDocument="application/pdf",
        EncapsulatedDocument=pdf + bytes(len(pdf) % 2),
        EncapsulatedDocumentLength=len(pdf),
    )


def _check(check: Check) -> Dataset:
    unit = CodedConcept(_UCUM.get(check.unit, f"{{{check.unit}}}"), "UCUM", check.unit or "no units")
    numbers = [
        NumContentItem(_term(name), value, unit, relationship_type="CONTAINS")
        for name, value in (("Value", check.value), ("Limit", check.limit))
        if value is not None and isfinite(value)
    ]
    outcome = CodeContentItem(_term("Passed"), _YES if check.passed else _NO, relationship_type="CONTAINS")
    container = ContainerContentItem(
        _term("Check"), is_content_continuous=False, relationship_type="CONTAINS"
    )
    container.ContentSequence = ContentSequence(
        [_text("Name", check.name), outcome, *numbers, _text("Reason", check.reason)]
    )
    return container


def _text(name: str, text: str) -> TextContentItem:
    return TextContentItem(_term(name), text, relationship_type="CONTAINS")


def _term(meaning: str) -> CodedConcept:
    return CodedConcept(meaning.upper().replace(" ", "_"), PRIVATE_SCHEME, meaning)

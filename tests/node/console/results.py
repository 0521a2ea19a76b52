"""Stored results and cases, made without the pipeline."""

from datetime import UTC, datetime

from conversion.provenance import Provenance
from conversion.terms import Product, Quantity
from db.schema.cases import Case, StoredResult
from db.states import Phase
from node.cases.results import file_result
from node.pipeline.result import Result, save_result
from node.pipeline.summary import ResultSummary

REPORT = b"%PDF-1.7 a report"


def write_result(folder, maps, stacks, registrations=None, range_map=None):
    summary = ResultSummary(
        product=Product.SCT if Quantity.SCT in maps else Product.DENSITY,
        made_at=datetime.now(UTC),
        checks=(),
        provenance=Provenance(software_version="0", model_name="light-sct", model_hash="0"),
        matching=(),
        quantities=tuple(maps),
        grid=next(iter(maps.values())).grid,
        registered=tuple(registrations or ()),
        range_map=range_map,
        stacks=stacks,
    )
    save_result(Result(summary, maps, registrations or {}, REPORT), folder)
    return folder


def hold_result(home, case_id=1, *, checks=()):
    """Give a case its next result, held since its model is unapproved. Returns its folder."""
    with home.session() as session:
        case = session.get(Case, case_id)
        case.phase, version = Phase.RUNNING, len(case.results) + 1
        result = StoredResult(
            version=version,
            folder=f"results/{case_id}-{version}",
            inputs=case.inputs,
            fingerprint=case.fingerprint,
            last_slice_at=datetime.now(UTC),
            model_name=case.model_name,
            model_hash="0",
            calibration_name="",
            calibration_hash="",
            checks=[check.model_dump() for check in checks],
            notes=[],
        )
        file_result(session, case, result)
    return home.folder / result.folder

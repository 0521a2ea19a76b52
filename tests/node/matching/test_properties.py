"""What holds however slices arrive."""

from contextlib import closing
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from db.schema.cases import Case
from node.receive.receiver import Receiver
from tests.node.clinic import DENSITY_ROLES, MR_ROLES, Clinic, scan

WHOLE_CASE = scan(*DENSITY_ROLES, slices=3)
EXTRAS = [
    scan("mr_t1", slices=3),
    scan("mr_stir", slices=3),
    scan("ct_low", "ct_high", slices=3, FrameOfReferenceUID="1.2.3", StudyDate="20260305"),
    scan(*MR_ROLES, slices=3, FrameOfReferenceUID="1.2.4", PatientBirthDate="19990909"),
    scan("mr_t1", "ct", slices=3, PatientID="P2"),
]
OTHER_PEOPLE = st.sampled_from(
    [
        {},
        {"PatientID": "P2"},
        {"PatientID": "p1"},
        {"IssuerOfPatientID": "Elsewhere"},
        {"PatientName": "Test^Other"},
        {"PatientBirthDate": "19700102"},
        {"PatientSex": "F"},
    ]
)


def cases_after(folder, batches, *, over_the_network=False):
    """Each batch is an association of its own, after which the patient is matched."""
    with Clinic(folder, {"matching.quiet_s": 0, "dicom.port": 0}) as clinic:
        clinic.destination("tps")
        clinic.rule("density", name="density", min_extent_mm=6)
        clinic.rule("sct", name="sct", with_ct=True, min_extent_mm=6)
        if over_the_network:
            clinic.port = clinic.enter_context(
                closing(Receiver(clinic.home, clinic.home.settings.dicom))
            ).port
        for batch in filter(None, batches):
            (clinic.send if over_the_network else clinic.store)(batch)
            clinic.match()
        with clinic.home.reading() as session:
            return {
                (case.rule_name, case.patient_id, case.issuer, case.frame_uid): (
                    case.state,
                    sorted(
                        (line["series_uid"], line["slices"]) for line in case.explanations if line["used"]
                    ),
                )
                for case in session.scalars(select(Case))
            }


@settings(max_examples=12)
@given(extras=st.sets(st.sampled_from(range(len(EXTRAS)))), chance=st.randoms(use_true_random=True))
def test_order_duplicates_and_associations_never_change_the_outcome(tmp_path_factory, extras, chance):
    datasets = WHOLE_CASE + [dataset for index in sorted(extras) for dataset in EXTRAS[index]]
    arrivals = datasets + chance.choices(datasets, k=chance.randrange(6))
    chance.shuffle(arrivals)
    cuts = [0, *sorted(chance.choices(range(len(arrivals)), k=chance.randrange(6))), None]
    batches = [arrivals[start:stop] for start, stop in pairwise(cuts)]
    at_once = cases_after(tmp_path_factory.mktemp("home"), [datasets])
    assert at_once
    assert cases_after(tmp_path_factory.mktemp("home"), batches, over_the_network=True) == at_once


@settings(max_examples=25)
@given(
    other=OTHER_PEOPLE,
    theirs=st.sets(st.sampled_from(DENSITY_ROLES), min_size=1, max_size=4),
    shared=st.sampled_from([{}, {"FrameOfReferenceUID": "1.2.3", "StudyInstanceUID": "1.2.4"}]),
    chance=st.randoms(use_true_random=True),
)
def test_two_patients_never_make_up_a_case_between_them(tmp_path_factory, other, theirs, shared, chance):
    series = [scan(role, slices=3, **shared, **(other if role in theirs else {})) for role in DENSITY_ROLES]
    chance.shuffle(series)
    states = {state for state, _ in cases_after(tmp_path_factory.mktemp("home"), series).values()}
    assert states
    assert ("queued" in states) == (not other)

"""References to source instances, grouped by study and series as the standard wants them."""

from collections import defaultdict
from collections.abc import Sequence

from pydicom import Dataset

from conversion.dicom.stack import Stack
from conversion.export.files import item
from conversion.export.study import study_uid


def instance_references(sources: Sequence[Stack]) -> list[Dataset]:
    """Each instance once, even one whose frames serve several stacks."""
    classes = {each.sop_instance_uid: each.sop_class_uid for source in sources for each in source.slices}
    return [item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=uid) for uid, kind in classes.items()]


def study_references(sources: Sequence[Stack], *, instances_keyword: str) -> list[Dataset]:
    """One item for each study. Objects differ in what they call the sequence of a series' instances."""
    studies: dict[str, dict[str, list[Stack]]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        studies[study_uid(source)][source.info.series_uid].append(source)
    return [
        item(
            StudyInstanceUID=study,
            ReferencedSeriesSequence=[
                item(SeriesInstanceUID=uid, **{instances_keyword: instance_references(stacks)})
                for uid, stacks in series.items()
            ],
        )
        for study, series in studies.items()
    ]

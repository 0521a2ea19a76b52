"""Stands in for the networks in the worker process. The patient ID says how a case is to behave."""

import json
import os
import signal
import threading

from conversion.checks.check import Check
from conversion.dicom.series import OWN_MANUFACTURER
from conversion.errors import InputError
from conversion.export.identity import NOT_CLINICAL
from node.work.tasks import Pipeline
from tests.dicom_files import make_series, save


class LightPipeline(Pipeline):
    def warm_up(self):
        pass

    def process(self, job, folder, progress):
        stack = next(iter(job.stacks.values()))
        patient_id = stack.info.patient.id
        progress("inferring", 0.5)
        if patient_id == "KILLS":
            os.kill(os.getpid(), signal.SIGKILL)
        if patient_id == "HANGS":
            threading.Event().wait()
        if patient_id == "UNREADABLE":
            raise InputError("The pixels cannot be decoded. Send them again.")
        assert all(one.path.is_file() for one in stack.slices)
        folder.mkdir()
        (folder / "result.json").write_text(json.dumps({"slices": len(stack.slices), "patient": patient_id}))
        passed = patient_id != "FAILS"
        return [
            Check(name="coverage", passed=passed, reason="Covered." if passed else "The MR is too short.")
        ]

    def export(self, task):
        result = json.loads((task.result_folder / "result.json").read_text())
        series = make_series(
            slices=result["slices"],
            PatientID=result["patient"],
            Manufacturer=OWN_MANUFACTURER,
            SeriesDescription="Result" if task.clinical else f"{NOT_CLINICAL} Result",
        )
        return save(series, task.folder)

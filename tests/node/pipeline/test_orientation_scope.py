from dataclasses import replace

from conversion.terms import Role
from models.sct.inference import predict_sct
from models.sct.scope import check_scope
from models.simulation.patient import simulate_patient
from node.home import Home
from tests.node.pipeline.patients import job_for, scans


def test_thick_sagittal_slices_are_out_of_scope(home_folder, tmp_path):
    volumes = scans(simulate_patient(1), [Role.MR_T2])
    job = job_for(Home(home_folder), volumes, tmp_path / "scans")
    stack = job.stacks[Role.MR_T2]
    sagittal = replace(stack.grid, spacing_mm=(1.8, 1.8, 6.0), direction=(0, 0, -1, 1, 0, 0, 0, -1, 0))
    prediction = predict_sct(job.model, volumes)
    assert check_scope(job.model, job.stacks, prediction).passed
    stacks = {Role.MR_T2: stack.model_copy(update={"grid": sagittal})}
    assert "pixel size (mm) is 6" in check_scope(job.model, stacks, prediction).reason

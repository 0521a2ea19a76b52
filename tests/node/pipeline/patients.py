"""Takes simulated patients through the pipeline, by way of DICOM files."""

from conversion.terms import Product, Role
from models.simulation.scanner import write_phantom, write_scans
from node.cli.app import app
from node.home import Home
from node.pipeline.offline import folder_job
from node.pipeline.run import run_pipeline

DENSITY_ROLES = (Role.CT_LOW, Role.CT_HIGH, Role.MR_DIXON_WATER, Role.MR_DIXON_FAT, Role.MR_STIR)
SCT_ROLES = (Role.MR_T2, Role.CT)


def calibrated_home(folder):
    write_phantom(folder / "phantom")
    app(["calibrate", str(folder / "phantom"), "--home", str(folder / "home")], standalone_mode=False)
    return Home(folder / "home")


def scans(patient, roles):
    return {role: patient.scan(role) for role in roles}


def job_for(home, volumes, folder):
    write_scans(volumes, folder, patient_id="SIMULATED")
    if Role.MR_T2 not in volumes:
        return folder_job(home, Product.DENSITY, [folder], model_name=None, calibration_name=None)
    return folder_job(
        home,
        Product.SCT,
        [folder],
        model_name="simulated-pelvis-t2",
        calibration_name="reference-120kvp",
        with_ct=len(volumes) > 1,
    )


def process(home, volumes, folder):
    return run_pipeline(job_for(home, volumes, folder))


def failed(result):
    return {check.name for check in result.summary.checks if not check.passed}

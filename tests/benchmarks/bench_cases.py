"""Whole cases through `rhonode serve`, from queued to the last slice at the TPS, beside the plain chain."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import dcmread, uid

from conversion.terms import Role
from db.states import CaseState
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_phantom, write_scans
from node.audit import Signature
from node.cases.decisions import release_case
from node.cases.views import list_cases
from node.home import Home
from tests.benchmarks import bench_density, bench_sct
from tests.benchmarks.measure import Row, timed
from tests.interop.peers import rhonode_serve, storescp, storescu
from tests.node.clinic import LOOPBACK, write_settings
from tests.programs import program

SCT_MODEL = "simulated-pelvis-t2"


def rows(data, scratch):
    scans = scratch / "density-scans"
    write_scans(bench_density.full_size_case()[0], scans)
    seconds, stages = through_the_node(scans, scratch / "density", "density", "tissue-mr-de")
    plain_s = plain_density_s(scans, data.parent / "elastix", scratch / "plain-density")
    work = "Whole density case: 2 CT series of 512 x 512 x 470, 3 MR series"
    yield Row(work, seconds, "the plain chain", plain_s, 30, stages)
    yield Row("`rhonode inspect` on that case", timed(lambda: rhonode(scratch / "home", "inspect", scans))[0])
    command = ("density", scans, "--out", scratch / "offline")
    yield Row("`rhonode density` on that case", timed(lambda: rhonode(scratch / "density/home", *command))[0])
    shutil.rmtree(scans)

    scans = scratch / "sct-scans"
    spacing_mm = bench_sct.SPACING_MM
    mr = simulate_patient(0, shape=bench_sct.SHAPE, spacing_mm=spacing_mm, mr_spacing_mm=spacing_mm).scan(
        Role.MR_T2
    )
    mr = mr.slab(slice(6, 6 + bench_sct.SHAPE[0]))
    write_scans({Role.MR_T2: mr}, scans)
    seconds, stages = through_the_node(scans, scratch / "sct", "sct", SCT_MODEL)
    read_s, image = timed(lambda: read_series(scans / Role.MR_T2))
    plain_s = read_s + bench_sct.paper_seconds(mr)[0] + plain_delivery_s(image, scans, scratch / "plain-sct")
    work = "Whole sCT case, 500 x 376 x 88, with checks and report"
    yield Row(work, seconds, "the plain chain", plain_s, 100, stages)


def rhonode(home, *words):
    command = [Path(sys.executable).with_name("rhonode"), "--home", home, *words]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def through_the_node(scans, folder, product, model):
    """The seconds, and those of each stage. A held case is released at once."""
    folder.mkdir()
    home = folder / "home"
    write_settings(home, {"matching.quiet_s": 8, "delivery.settle_s": 0})
    with storescp(folder / "tps", "+B") as tps, rhonode_serve(home, folder / "serve.log") as node:
        address = ("--ae-title", tps.ae_title, "--host", LOOPBACK, "--port", tps.port)
        rhonode(home, "source", "add", "SCANNER", "--host", LOOPBACK)
        rhonode(home, "destination", "add", "tps", *address, "--kind", "tps")
        rhonode(home, "calibrate", write_phantom(folder / "phantom"), "--name", "twin-beam")
        rhonode(home, "calibration", "approve", "twin-beam", "--by", "benchmark")
        rhonode(home, "model", "approve", model, "--by", "benchmark")
        rhonode(home, "rule", "add", product, "--product", product, "--model", model, "--send-to", "tps")
        storescu(node.port, [scans])
        began = follow_case(Home(home))
    names, times = list(began), list(began.values())
    stages = ", ".join(f"{name} {s:.1f}" for name, s in zip(names, np.diff(times), strict=False) if s >= 0.2)
    return times[-1] - times[0], stages


def follow_case(home):
    """When each stage began, from queued to delivered."""
    began, deadline = {}, time.monotonic() + 600
    while CaseState.DELIVERED not in began:
        time.sleep(0.1)
        for case in list_cases(home):
            if case["state"] == CaseState.HELD:
                release_case(home, case["id"], Signature("benchmark", "Timing only."))
            elif case["state"] != CaseState.WAITING:
                began.setdefault(case["stage"] or case["state"], time.monotonic())
        if time.monotonic() > deadline:
            raise RuntimeError(f"the case was not delivered: {list_cases(home)}")
    return began


def read_series(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def plain_density_s(scans, settings, folder):
    """SimpleITK's reader, elastix, resampling, the paper's ResNet (extrapolated), pydicom and storescu."""
    folder.mkdir()
    read_s, images = timed(lambda: {series.name: read_series(series) for series in scans.iterdir()})
    ct, fixed, moving = images[Role.CT_HIGH], folder / "ct.mha", folder / "mr.mha"
    sitk.WriteImage(ct, fixed)
    sitk.WriteImage(images[Role.MR_DIXON_WATER], moving)
    stages = ["-p", settings / "rigid.txt", "-p", settings / "bspline.txt"]
    command = [program("elastix"), "-f", fixed, "-m", moving, *stages, "-out", folder]
    register_s, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    # Resampling without the deformation, which only favours the peer.
    resample_s = 3 * timed(lambda: sitk.Resample(images[Role.MR_STIR], ct))[0]
    deliver_s = 2 * plain_delivery_s(ct, scans / Role.CT_HIGH, folder / "out")
    return read_s + register_s + resample_s + bench_density.resnet_seconds() + deliver_s


def plain_delivery_s(image, like, folder):
    files = folder / "files"
    files.mkdir(parents=True)
    dataset = dcmread(next(like.rglob("*.dcm")))

    def write():
        for index, plane in enumerate(sitk.GetArrayViewFromImage(image)):
            dataset.SOPInstanceUID, dataset.PixelData = uid.generate_uid(), plane.astype(np.int16).tobytes()
            dataset.save_as(files / f"{index}.dcm", enforce_file_format=True)

    with storescp(folder / "tps", "+B") as tps:
        return timed(write)[0] + timed(lambda: storescu(tps.port, [files], called=tps.ae_title))[0]

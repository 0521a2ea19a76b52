"""Finds the programs that tests run."""

import os
import shutil
import sys
from pathlib import Path

import pytest

RHONODE = Path(sys.executable).with_name("rhonode")


def program(name):
    # pynetdicom puts its own storescu and storescp in a virtual environment, where they hide DCMTK's.
    folders = [folder for folder in os.get_exec_path() if not (Path(folder).parent / "pyvenv.cfg").exists()]
    path = shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"]))
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path

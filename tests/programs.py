"""Finds the outside programs that tests compare us with."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def program(name):
    # pynetdicom puts its own storescu and storescp beside the interpreter, where they hide DCMTK's.
    folders = [folder for folder in os.get_exec_path() if Path(folder) != Path(sys.executable).parent]
    path = shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"]))
    if path is None:
        pytest.skip(f"{name} is not installed")
    return path

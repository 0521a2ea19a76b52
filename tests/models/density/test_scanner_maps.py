import pytest

from conversion.errors import InputError
from models.density.scanner_maps import require_80_kev
from tests.dicom_files import make_series, stacks_of


def monoenergetic(folder, description, **tags):
    (stack,) = stacks_of(make_series(SeriesDescription=description, **tags), folder)
    return {stack.role: stack}


def test_only_an_image_at_80_kev_is_taken(tmp_path):
    require_80_kev(monoenergetic(tmp_path / "named", "DE 2.0 MonoE 80keV"))
    require_80_kev(monoenergetic(tmp_path / "tagged", "MonoE", MonoenergeticEnergyEquivalent=80))
    with pytest.raises(InputError, match="is at 75 keV"):
        require_80_kev(monoenergetic(tmp_path / "near", "DE 2.0 MonoE 75 keV"))
    with pytest.raises(InputError, match="does not state its energy"):
        require_80_kev(monoenergetic(tmp_path / "silent", "MonoE"))

import csv
import re

import pytest

from conversion.dicom.patterns import DEFAULT_PATTERNS_FILE, load_patterns, site_patterns
from conversion.dicom.series import SeriesInfo
from conversion.errors import InputError

PATTERNS = load_patterns()
MONOENERGETIC = ("DERIVED", "SECONDARY", "AXIAL", "VMI", "CT_SOM8 DEMEP", "ME90KEV", "DE_TB")


def role_of(modality, name="", **details):
    return PATTERNS.role_of(SeriesInfo(modality=modality, description=name, **details))[0]


@pytest.mark.parametrize(
    ("name", "details", "role"),
    [
        ("", {}, "ct"),
        ("Bassin au repos", {}, "ct"),
        ("Lung Sn100kV", {"filter_type": "SN", "kvp": 100}, "ct"),
        ("DE_Pelvis 1.5 Q30f L Au120", {}, "ct_low"),
        ("TBDE Sn 3.0", {}, "ct_high"),
        ("DE 3.0 Qr40 AuSn120kV", {}, None),
        ("DE 3.0 Au/Sn", {}, None),
        ("THINS  A_100kV", {}, "ct_low"),
        ("MONO  B_Sn140kV", {}, "ct_high"),
        ("NEPHRO  4.0  B40f  M_0.4", {}, None),
        ("RhoZ Rho", {}, "ct_electron_density"),
        ("RhoZ Z", {}, "ct_effective_z"),
        ("Rho/Z", {}, None),
        ("", {"value_label": "ELECTRON_DENSITY"}, "ct_electron_density"),
        ("", {"image_type": ("DERIVED", "PRIMARY", "AXIAL", "EFF_ATOMIC_NUM")}, "ct_effective_z"),
        ("", {"value_label": "SPR"}, None),
        ("MonoE 80keV[HU]", {}, "ct_monoenergetic"),
        ("", {"energy_kev": 70}, "ct_monoenergetic"),
        ("Head", {"image_type": MONOENERGETIC}, "ct_monoenergetic"),
        ("SPR_map", {"image_type": MONOENERGETIC}, None),
        ("RhoZ Rho", {"image_type": MONOENERGETIC}, None),
        ("Pelvis", {"kernel": "Sd40f"}, None),
        ("Late_Arterial__VNC_S9", {}, None),
        ("Pelvis", {"own_output": True}, None),
    ],
)
def test_ct_roles(name, details, role):
    assert role_of("CT", name, **details) == role


@pytest.mark.parametrize(
    ("name", "details", "role"),
    [
        ("t1_vibe_dix_tra_bh_W", {}, "mr_dixon_water"),
        ("FAT: Ax LAVA-Flex pre", {}, "mr_dixon_fat"),
        ("FAT_FRACTION: IDEAL IQ", {}, None),
        ("AX VIBE DIXON PRE_opp", {"echo_time_ms": 1.3, "repetition_time_ms": 4}, None),
        ("AX VIBE DIXON VENOUS POST_W_SUB", {}, None),
        ("mDIXON", {"image_type": ("DERIVED", "PRIMARY", "W", "W")}, "mr_dixon_water"),
        ("t1_vibe_dixon_F", {"image_type": ("ORIGINAL", "PRIMARY", "M", "WATER")}, None),
        ("WATER: Ax T2 FSE FLEX", {}, None),
        ("", {"image_type": ("DERIVED", "PRIMARY", "DIXON", "WATER"), "echo_time_ms": 90}, None),
        ("t2_spc_ir", {"inversion_time_ms": 160, "repetition_time_ms": 3500}, "mr_stir"),
        ("t2_spc_stir", {"inversion_time_ms": 1800, "repetition_time_ms": 5000}, None),
        ("AX STIR-WaterSat", {}, None),
        ("T2_AX_SPAIR", {"inversion_time_ms": 180, "repetition_time_ms": 4000}, None),
        ("Ax T2", {"scan_options": ("FS",)}, None),
        ("copy of T1", {"echo_time_ms": 100, "repetition_time_ms": 4000}, "mr_t2"),
        ("pd+t2_tse", {"echo_time_ms": 15, "repetition_time_ms": 3000}, None),
        ("t2_trufi_cor", {"echo_time_ms": 2, "repetition_time_ms": 4}, None),
        ("", {"protocol": "AX T1"}, "mr_t1"),
        ("Sag T12-L1", {}, None),
        ("t2_localizer", {"echo_time_ms": 92, "repetition_time_ms": 1800}, None),
    ],
)
def test_mr_roles(name, details, role):
    assert role_of("MR", name, **details) == role


def test_the_reason_quotes_the_evidence():
    info = SeriesInfo(modality="MR", echo_time_ms=80, repetition_time_ms=2000)
    assert PATTERNS.role_of(info)[1].endswith("(echo_time_ms is 80, repetition_time_ms is 2000)")


def test_a_coronal_ct_has_no_role():
    assert PATTERNS.role_of(SeriesInfo(modality="CT"), normal=(0, 1, 0))[0] is None


def test_real_series_names_keep_to_their_families(data):
    with (data / "awkward-dicom" / "series-names" / "series.csv").open(encoding="utf-8") as file:
        roles = {
            row["SeriesDescription"]: role_of(row["Modality"], row["SeriesDescription"])
            for row in csv.DictReader(file)
        }
    for family, allowed in {
        "(?i)kev": {"ct_monoenergetic"},
        "A_100kV": {"ct_low"},
        "B_Sn140kV": {"ct_high"},
        r"[MF]_0[._]\d|(?i:iodine)|VNC|MIP|SUB|(?i:localizer|fieldmap|(in|out)phase)|_opp$|_in$": {None},
        "(?i)stir(?!.*(water|ws))": {"mr_stir"},
        "^WATER(?!.*(T2|IODINE))|_W$": {"mr_dixon_water"},
        "^FAT(?!.*T2)|_F$": {"mr_dixon_fat"},
        "^t2_tse_(tra|cor|sag)(?!.*diffusie)": {"mr_t2"},
    }.items():
        assert {role for name, role in roles.items() if re.search(family, name)} == allowed, family


def test_a_site_puts_its_own_pattern_first(tmp_path):
    own = 'format_version = 1\n[[pattern]]\nrole = "ct_low"\nreason = "ours"\nname = "niedrig"\n'
    text = DEFAULT_PATTERNS_FILE.read_text().replace("format_version = 1\n", own)
    (tmp_path / "patterns.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    info = SeriesInfo(modality="CT", description="Becken_NIEDRIG")
    assert site_patterns(tmp_path).role_of(info) == ("ct_low", "ours (name has 'NIEDRIG')")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('role = "ct_lo"', "pattern 1 role: .*'ct_low'.*found 'ct_lo'"),
        ('role = "ct"\nnmae = "x"', "pattern 1 nmae"),
        ('role = "ct"\nname = "("', "pattern 1 name: .*regular expression"),
        ('role = "ct"\nkvp = [140, 80]', "pattern 1 kvp: .*least"),
        ("role = ct", "line 4"),
    ],
)
def test_a_faulty_pattern_is_named(tmp_path, lines, cause):
    (tmp_path / "patterns.toml").write_text(f'format_version = 1\n[[pattern]]\nreason = "x"\n{lines}\n')
    with pytest.raises(InputError, match=cause):
        site_patterns(tmp_path)

import pytest
from openpyxl import Workbook

from conversion.calibration.tables import find_table, read_inserts
from conversion.errors import InputError

CLEAN = """name,x_mm,y_mm,radius_mm,density_g_cm3,spr,H,C,O,P,Ca
fat,-38.8,45,13,0.947,0.98,12.4,77.7,9.9,0,0
bone,59.4,2.3,13,1.476,1.354,6.24,0,67.48,8.32,17.96
"""


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "inserts.csv"
    path.write_bytes(text.encode(encoding))
    return read_inserts(path)


def test_a_clean_table_gives_its_values(tmp_path):
    _, bone = read(tmp_path, CLEAN)
    assert (bone.x_mm, bone.y_mm, bone.radius_mm, bone.spr) == (59.4, 2.3, 13, 1.354)
    assert bone.material.composition == {"H": 6.24, "O": 67.48, "P": 8.32, "Ca": 17.96}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("Phantom of 2027, Zürich\n\n" + CLEAN.replace("\nbone", "\n,,,\nbone") + "\nChecked\n", "utf-8-sig"),
        (CLEAN.replace("x_mm,y_mm", "X (mm), Y [mm] ").replace("density_g_cm3", "Density (g/cm³)"), "utf-8"),
        (CLEAN.replace(",0,", ",,").replace("-38", "\N{MINUS SIGN}38").replace("6.24", "6.24%"), "utf-8"),
        (CLEAN.replace("\nfat", "\n,mm,mm,mm,g/cm3,-,%\nfat").replace(",13,", ",13 mm,"), "utf-8"),
        (CLEAN.replace("density_g_cm3,spr", "Density (g/ml),SPR (150 MeV)"), "utf-8"),
        (CLEAN.replace("12.4,77.7,9.9", ".124,.777,.099"), "utf-8"),
    ],
)
def test_a_table_as_people_save_it_reads_the_same(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == read(tmp_path, CLEAN)


def test_a_workbook_reads_the_same_from_any_sheet(tmp_path):
    book = Workbook()
    sheet = book.create_sheet("Inserts")
    sheet.append(["Our phantom"])
    for line in CLEAN.splitlines():
        sheet.append([None, *(cell if cell[0].isalpha() else float(cell) for cell in line.split(","))])
    book.save(tmp_path / "Inserts.XLSX")
    assert read_inserts(find_table(tmp_path)) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("radius_mm", "radius_cm", "no header row with the columns radius_mm"),
        ("1.476", "1476", "row 3: the density is 1476"),
        ("1.476", "nan", "row 3: density_g_cm3 is 'nan'"),
        ("59.4", "", "row 3: x_mm is ''"),
        ("17.96", "7.96", "add up to 90"),
        ("2.3,13", "2.3,1.3", "radius is 1.3 mm"),
        ("59.4,2.3", "-30,40", "'fat' and 'bone' overlap"),
        ("1.354", "1.854", "the SPR is 1.854"),
        (",C,", ",H,", "more than one column for H"),
        pytest.param("fat", "x" * 5_000_000, "the limit is", id="huge"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, CLEAN.replace(old, new))


def test_a_file_that_is_no_workbook_is_refused(tmp_path):
    (tmp_path / "inserts.xlsx").write_text(CLEAN)
    with pytest.raises(InputError, match="Save it again"):
        read_inserts(tmp_path / "inserts.xlsx")


def test_two_tables_in_one_folder_are_refused(tmp_path):
    for name in ("inserts.csv", "inserts.xlsx"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"inserts\.csv and inserts\.xlsx"):
        find_table(tmp_path)

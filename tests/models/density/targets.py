"""The accuracy that a density model must reach on tissues it was not calibrated on."""


def assert_meets_targets(figures):
    assert figures["mean absolute density error %"] <= 0.35, figures
    assert figures["RMS error per voxel %"] <= 1, figures
    assert figures["mean absolute SPR error %"] <= 0.4, figures
    assert figures["worst lung error g/cm3"] <= 0.01, figures
    assert figures["densest air g/cm3"] < 0.02, figures
    assert figures["widest edge / CT's"] <= 1.2, figures
    assert 90 <= figures["95% interval covers %"] <= 99, figures

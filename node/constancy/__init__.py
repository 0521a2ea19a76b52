"""Phantom scans, compared with the calibration and trended."""

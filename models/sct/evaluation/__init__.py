"""Scoring a model against real CT, in HU and in proton range."""

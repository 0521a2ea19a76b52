"""Simulated patients and phantoms with known truth, for the demo, for training and for tests."""

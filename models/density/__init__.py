"""Density and stopping power from dual-energy CT and MR."""

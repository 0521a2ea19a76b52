"""Synthetic CT from MR."""

"""Tells people and their monitoring systems how the node is doing, without patient data."""

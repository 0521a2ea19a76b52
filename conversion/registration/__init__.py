"""Rigid and deformable registration of MR to CT."""

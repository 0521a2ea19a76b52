"""The published pix2pix recipe: a selectable architecture, and the baseline."""

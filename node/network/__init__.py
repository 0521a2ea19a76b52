"""pynetdicom, tuned through its settings and subclasses."""

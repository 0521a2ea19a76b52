"""From exported files to the destinations."""

"""Fetches scans from a PACS by C-FIND and C-MOVE."""

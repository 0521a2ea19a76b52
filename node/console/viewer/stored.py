"""Reads a result's summary once. Results never change, but their files may be deleted."""

from functools import lru_cache
from pathlib import Path

from node.pipeline.summary import SUMMARY_FILE, ResultSummary, load_summary

cached_summary = lru_cache(maxsize=16)(load_summary)


def stored_summary(folder: Path) -> ResultSummary | None:
    return cached_summary(folder) if (folder / SUMMARY_FILE).is_file() else None

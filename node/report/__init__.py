"""The one-page report that a physicist decides from."""

"""What becomes of a case: its results, people's decisions, and what they are shown."""

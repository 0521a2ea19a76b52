"""The worker process, and the thread that feeds it."""

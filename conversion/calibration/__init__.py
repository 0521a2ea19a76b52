"""From phantom measurements to the documents that turn CT numbers into physical quantities."""

"""From a sender's C-STORE to a file and a row on disk."""

"""The running node and its interfaces."""

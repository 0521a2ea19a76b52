"""The console's pages. Each calls the functions that the command line calls."""

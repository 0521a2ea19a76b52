"""The web console, where physicists review cases and administrators see whether all is well."""

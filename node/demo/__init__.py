"""The whole journey on a simulated patient, with stand-ins for the scanners and the planning system."""

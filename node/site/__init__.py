"""What a site registers: sources, destinations and rules."""

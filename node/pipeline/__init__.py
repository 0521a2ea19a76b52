"""From stacks to results. The node and the offline commands share this one path."""

"""From stored instances to volumes, and from volumes to cases."""

"""The checks that decide whether a result may leave the node unattended."""

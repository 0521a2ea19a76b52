"""From a folder of MR and CT pairs to a calibrated model bundle."""

"""The models and calibrations that a site has, and its approvals of them."""

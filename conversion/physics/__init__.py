"""Materials, and what X-rays and protons see of them."""

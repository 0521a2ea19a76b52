"""A result's images, cut into planes for the browser."""

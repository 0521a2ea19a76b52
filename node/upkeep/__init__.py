"""What keeps a home in order over the years."""

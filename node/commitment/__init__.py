"""Storage commitment, PS3.4 J: given to senders, and asked of destinations."""

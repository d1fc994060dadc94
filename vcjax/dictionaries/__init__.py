"""Learning a dictionary of concepts from views, and measuring it."""

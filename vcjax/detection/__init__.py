"""The detector, and photos in and out of it."""

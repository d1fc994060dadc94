"""Views of photos, and their features, cached for training."""

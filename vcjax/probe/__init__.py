"""A light model on frozen features."""

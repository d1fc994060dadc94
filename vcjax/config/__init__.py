"""The fields of a config, their defaults, and overrides."""

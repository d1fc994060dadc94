"""A detector as a program that runs without vcjax."""

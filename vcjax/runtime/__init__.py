"""Devices, progress, and the driver of long loops with its checkpoints."""

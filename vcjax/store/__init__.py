"""Workdirs, and writing files so that nothing is lost."""

"""Drives engines over a log: live, and in replay."""

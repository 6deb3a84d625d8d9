"""A streaming gate between trading agents and capital."""

"""An example capital-allocation service that obeys the gate. Copy it; don't depend on it."""

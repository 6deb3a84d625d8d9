"""A seeded simulator of the real engine and commit loop. See docs/simulator.md."""

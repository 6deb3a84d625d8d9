"""Feeds: separate processes that bring evidence into the fills topic, with watermarks."""

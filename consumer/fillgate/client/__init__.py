"""What allocators and agents import."""

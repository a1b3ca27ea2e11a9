"""What the user knows of a formula's shape: that it rises, bends one way, stays in bounds or passes a known value."""

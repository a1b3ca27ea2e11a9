"""Laws with regimes: thresholds, limits and jumps."""

"""What people do with a formula: solve it for an input, find its best setting, and plan the next runs."""

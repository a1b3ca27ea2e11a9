"""What units say of a formula: its dimensionless groups, and the unit of each constant."""

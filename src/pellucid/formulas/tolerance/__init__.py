"""Formulas held to a worst error: what an optimiser needs of a simulator's surrogate."""

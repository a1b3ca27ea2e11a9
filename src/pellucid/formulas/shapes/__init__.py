"""Approximations that can be read: sums of products of named shapes. docs/approximations.md explains them."""

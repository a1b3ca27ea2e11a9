"""The search for a closed form. docs/search.md explains it."""

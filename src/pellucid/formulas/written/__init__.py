"""A form that the user writes down: reading it, reaching its minimum, and stating the result as people do."""

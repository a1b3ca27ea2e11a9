"""A form with unknown functions, such as `24/Re*(1 + f(Re))`: the rest is kept, and only those are searched for."""

"""How a fit finds its centres: the plan, and the method behind each of its steps."""

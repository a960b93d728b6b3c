"""partial_fit: running means, and a coreset on which the centres are searched for again."""

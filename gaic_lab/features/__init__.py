"""Numbers that describe a pair, for the references. None of them comes from a label."""

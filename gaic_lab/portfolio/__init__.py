"""Choosing a study's first recipe for its kind of data, and sizing it to the time."""

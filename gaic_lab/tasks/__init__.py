"""What a contest asks for, and the metrics that score it."""

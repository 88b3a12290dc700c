"""A stored model, its predictor, and its export to transformers. Nothing here trains."""

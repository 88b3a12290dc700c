"""The study file: typed settings, recipes and search spaces."""

"""Proposing recipes, pruning trials, and recording their scores."""

"""Comparisons, effects and blends of stored predictions. Nothing here trains or writes."""

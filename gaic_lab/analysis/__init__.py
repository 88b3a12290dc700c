"""Judging, blending and submitting stored predictions. Nothing here trains."""

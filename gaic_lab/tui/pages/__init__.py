"""One file a page. All but the leaderboard import numpy, so they are loaded when first opened."""

"""The terminal application. It shows what `store` and `analysis` work out, and decides nothing itself."""

"""The terminal application. It shows what `lab` works out, and decides nothing itself."""

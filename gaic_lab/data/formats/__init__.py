"""The forms that a table is saved in: a file for each, which reads it and writes it."""

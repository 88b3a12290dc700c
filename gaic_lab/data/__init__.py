"""From the user's files to packed token arrays: reading, folds, vocabulary, masking and packing."""

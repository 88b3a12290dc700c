"""The packed encoder, its heads, pretrained checkpoints and their tokenizers."""

"""The way from two texts to an answer, as gaic-lab itself takes it. Every shipped folder has a copy of this package.

So it runs on numpy, ONNX Runtime and tokenizers alone, and its files import each other by relative names.
"""

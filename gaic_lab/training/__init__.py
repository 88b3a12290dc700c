"""One loop for pretraining and fine-tuning, and the interface through which tricks change it."""

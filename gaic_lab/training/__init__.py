"""One loop for pretraining and fine-tuning, and the jobs that call it."""

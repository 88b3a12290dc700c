"""What a contest asks for: a file a task, their labels and their metrics. Nothing outside branches on the task."""

"""What a workspace keeps: the SQLite database and the artifact files that it names."""

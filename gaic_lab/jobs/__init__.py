"""The units of work, one file a kind. Each is a pure function of its inputs, named by a content key."""

"""One function for each thing that a user does. The command, the application and `Lab` all call these."""

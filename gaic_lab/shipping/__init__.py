"""Writing stored models as a folder that predicts alone."""

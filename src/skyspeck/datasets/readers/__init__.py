"""One module for each format. Its `find` returns the data set in a folder, or None."""

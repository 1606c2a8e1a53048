"""The one place where users' files are read, as they really save them, and ours are written safely."""

"""The registered methods, one a file. They use the same entry point and contract as anyone else's."""

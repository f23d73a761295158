"""Message passing layers, one in each file."""

"""The `clraw` command, its prompt, and the notebook magics."""

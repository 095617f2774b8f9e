"""The front end: Python functions to the IR, with the types that NumPy would give."""

"""How a kernel's failure on the device becomes an exception, for those whom it concerns."""

"""What devices lack or get wrong, written once in the kernel language for both printers."""

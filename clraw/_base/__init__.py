"""What every layer needs: errors, lifetime, waiting, lazy names and the disk cache."""

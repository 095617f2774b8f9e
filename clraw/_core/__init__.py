"""What the back ends share. Nothing here knows a driver."""

"""Features that see commands on their way to a back end: recording, guard zones and traces."""

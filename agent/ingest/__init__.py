"""Messages to readings. No I/O and no clock."""

"""Finding a face and measuring its expression."""

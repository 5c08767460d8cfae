"""Whether cells belong to a known type at all."""

"""Reduced cells and the graphs between them. Arrays in, arrays out."""

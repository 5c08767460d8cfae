"""From expression to reduced cells, and their batch correction."""

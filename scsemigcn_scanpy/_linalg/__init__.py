"""Sparse products, neighbours, sampling, device and seed."""

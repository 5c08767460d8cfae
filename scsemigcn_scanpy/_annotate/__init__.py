"""Refinement, the classifier, its confidence, and choosing cells. Arrays in, arrays out."""

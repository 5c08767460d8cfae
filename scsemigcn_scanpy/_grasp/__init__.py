"""GRASP: the model, its losses and its training. Arrays in, arrays out."""

"""AnnData to checked arrays and back. Nothing here runs an algorithm."""

"""AnnData to checked arrays, and back."""

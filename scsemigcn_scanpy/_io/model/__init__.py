"""The stored model: its layout, its conversion from and to objects, and its migrations."""

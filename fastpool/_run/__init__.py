"""Makes calls: at once, block by block, or lazily."""

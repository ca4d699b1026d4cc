"""The only code that touches derived data. All of it can be deleted, and rebuilds itself from the vault."""

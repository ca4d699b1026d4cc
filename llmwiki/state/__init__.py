"""What cannot be derived from the vault, kept in the user's state folder."""

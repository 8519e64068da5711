"""Price sources: public feeds and user-supplied files."""

"""Versioned records, written atomically. All results can be made again from them."""

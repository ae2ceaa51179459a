"""Building and running one variant. No other package knows the variant's language."""

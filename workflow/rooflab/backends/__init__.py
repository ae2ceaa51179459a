"""Build and run one variant. No other package knows a language."""

"""What users write: YAML, parsed once into frozen objects."""

"""Other tools' measurements. A format is one file here, and one line in `files.FORMATS`."""

"""The steps as they read and write a workspace, and their ties to Snakemake."""

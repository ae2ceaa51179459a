"""The steps that read and write a workspace, and the functions that connect them to Snakemake."""

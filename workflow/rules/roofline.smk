rule roofline:
    """Draw the roofline, and the other figures with it: Matplotlib is slow to start."""
    input:
        rules.aggregate.output.results,
    output:
        expand(
            "results/{{name}}/{figure}.{suffix}",
            figure=["roofline", "rate", "repetitions", "accuracy"],
            suffix=["svg", "png"],
        ),
    log:
        LOGS + "roofline.log",
    message:
        "{wildcards.name}: drawing"
    shell:
        "{ROOFLAB} --log {log:q} draw -- {wildcards.name:q}"

rule aggregate:
    """Turn the stored run into statistics, verdicts and shares of the roof.

    It also adds the run to history.csv, which is no output because Snakemake would delete it first.
    """
    input:
        ROOFLAB.run,
    output:
        summary="results/{name}/summary.csv",
        samples="results/{name}/samples.csv",
        setup="results/{name}/setup.json",
        results="results/.work/experiments/{name}/all/results.json",
    log:
        "results/logs/{name}/aggregate.log",
    localrule: True
    conda:
        ROOFLAB.environment
    threads: ROOFLAB.writing_threads
    params:
        rooflab=ROOFLAB.command,
    message:
        "{wildcards.name}: aggregating"
    shell:
        "{params.rooflab} --log {log:q} aggregate --jobs {threads} -- {wildcards.name:q}"


rule roofline:
    """Draw the roofline and the other figures, in one job because Matplotlib is slow to start."""
    input:
        rules.aggregate.output.results,
    output:
        [
            report(f"results/{{name}}/{figure}.svg", category="{name}", labels={"result": figure})
            for figure in ALWAYS_DRAWN
        ],
        expand("results/{{name}}/{figure}.{suffix}", figure=ALWAYS_DRAWN, suffix=["pdf", "png"]),
    log:
        "results/logs/{name}/roofline.log",
    localrule: True
    conda:
        ROOFLAB.environment
    threads: ROOFLAB.writing_threads
    params:
        rooflab=ROOFLAB.command,
    message:
        "{wildcards.name}: drawing"
    shell:
        "{params.rooflab} --log {log:q} draw --jobs {threads} -- {wildcards.name:q}"


rule report:
    """Write one self-contained page for an experiment."""
    input:
        rules.aggregate.output,
        rules.roofline.output,
    output:
        report("results/{name}/report.html", category="{name}", labels={"result": "report"}),
    log:
        "results/logs/{name}/report.log",
    localrule: True
    conda:
        ROOFLAB.environment
    params:
        rooflab=ROOFLAB.command,
    message:
        "{wildcards.name}: writing the report"
    shell:
        "{params.rooflab} --log {log:q} report -- {wildcards.name:q}"


rule index:
    """Show every experiment at a glance."""
    input:
        ROOFLAB.reports,
        ROOFLAB.ceilings,
    output:
        "results/index.html",
    log:
        "results/logs/index.log",
    localrule: True
    conda:
        ROOFLAB.environment
    params:
        rooflab=ROOFLAB.command,
    message:
        "Writing the index"
    shell:
        "{params.rooflab} --log {log:q} index"

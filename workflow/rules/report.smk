rule report:
    """One self-contained page for an experiment."""
    input:
        rules.aggregate.output,
        rules.roofline.output,
    output:
        "results/{name}/report.html",
    log:
        LOGS + "report.log",
    message:
        "{wildcards.name}: writing the report"
    shell:
        "{ROOFLAB} --log {log:q} report -- {wildcards.name:q}"


rule index:
    """Every experiment at a glance."""
    input:
        driver.reports,
        rules.probe.output if driver.config.probe else [],
    output:
        "results/index.html",
    log:
        "results/logs/index.log",
    message:
        "Writing the index"
    shell:
        "{ROOFLAB} --log {log:q} index"

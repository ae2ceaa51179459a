rule check:
    """Compare every point with its fp64 reference."""
    input:
        rules.plan.output,
        rules.build.output,
    output:
        WORK + "checks.json",
    log:
        LOGS + "check.log",
    threads: driver.check_threads
    message:
        "{wildcards.name}: checking against fp64"
    shell:
        "{ROOFLAB} --log {log:q} check -- {wildcards.name:q}"

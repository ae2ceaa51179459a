rule plan:
    """Expand the sweep for the machine that will run it."""
    input:
        driver.request,
    output:
        WORK + "plan.json",
    log:
        LOGS + "plan.log",
    message:
        "{wildcards.name}: planning"
    shell:
        "{ROOFLAB} --log {log:q} plan --frozen -- {wildcards.name:q}"


rule build:
    """One program for each variant, precision, compiler, set of flags and set of tunables."""
    input:
        rules.plan.output,
    output:
        WORK + "builds.json",
    log:
        LOGS + "build.log",
    threads: driver.all_cores
    message:
        "{wildcards.name}: building"
    shell:
        "{ROOFLAB} --log {log:q} build --jobs {threads} -- {wildcards.name:q}"

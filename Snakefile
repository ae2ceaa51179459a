import rooflab


include: rooflab.RULES


rule all:
    default_target: True
    input:
        "results/index.html",

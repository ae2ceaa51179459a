import rooflab


include: rooflab.RULES


rule all:
    input:
        "results/index.html",
    default_target: True

$schema: https://json-schema.org/draft/2020-12/schema
description: config/config.yaml
type: object
additionalProperties: false
properties:
  hardware:
    description: "`local`, or a name in hardware/."
    type: [string, number]
  probe:
    description: Measure the ceilings. By default only for `local`.
    type: boolean
  experiments:
    description: Files in config/experiments/, without .yaml.
    type: [string, number, array]
    items: {type: [string, number]}
  measure:
    description: Defaults for every experiment.
    $ref: common.schema.yaml#/$defs/measure
  strict:
    description: Exit non-zero, after all reports, if any point failed.
    type: boolean
  fresh:
    description: Probe, check and time again, whatever the store holds.
    type: boolean

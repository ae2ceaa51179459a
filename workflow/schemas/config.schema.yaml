$schema: https://json-schema.org/draft/2020-12/schema
description: The settings of a workspace, in config/config.yaml.
type: object
additionalProperties: false
properties:
  hardware:
    description: >-
      The machine whose roof is used. It is `local` (the default), or the name of a file in
      hardware/.
    type: [string, number]
  probe:
    description: >-
      Whether to measure this machine's peak FLOP rates and bandwidths. By default, this is done
      only for `local`.
    type: boolean
  experiments:
    description: >-
      The experiments to run. Each is the name of a file in config/experiments/, without .yaml.
    type: [string, number, array]
    items: {type: [string, number]}
  measure:
    description: The default timing settings for every experiment.
    $ref: common.schema.yaml#/$defs/measure
  strict:
    description: >-
      With true, the run exits with an error if any point failed. All reports are still written.
    type: boolean
  fresh:
    description: >-
      With true, everything is probed, checked and timed again, even if the store has a result.
    type: boolean

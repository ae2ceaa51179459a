$schema: https://json-schema.org/draft/2020-12/schema
description: A declared machine, in hardware/NAME.yaml.
type: object
additionalProperties: false
required: [cores, memory]
properties:
  kind: {enum: [cpu, gpu]}
  compute_capability:
    title: an NVIDIA GPU's compute capability, such as 9.0
    type: [number, string]
    minimum: 1
    maximum: 30
    pattern: ^[12]?[0-9](\.[0-9])?$
  cores: {$ref: common.schema.yaml#/$defs/number}
  peak_flops: {$ref: "#/$defs/peaks"}
  clock: {$ref: common.schema.yaml#/$defs/quantity}
  flops_per_cycle:
    description: The floating-point operations that one core does per cycle, for each precision.
    title: "a mapping such as {fp64: 16, fp32: 32}"
    type: object
    minProperties: 1
    propertyNames: {$ref: "#/$defs/peak"}
    additionalProperties: {$ref: common.schema.yaml#/$defs/number}
  vector_bits:
    description: The width, in bits, of the vector instructions that reach the peaks.
    type: integer
    minimum: 64
  memory: {$ref: "#/$defs/memory"}
  by_size: {$ref: "#/$defs/by_size"}
  by_threads:
    description: >-
      The figures when fewer threads run than there are cores. A size is the total for those
      threads.
    type: array
    maxItems: 1024
    items:
      type: object
      additionalProperties: false
      required: [threads]
      properties:
        threads: {$ref: common.schema.yaml#/$defs/number}
        peak_flops: {$ref: "#/$defs/peaks"}
        memory: {$ref: "#/$defs/memory"}
        by_size: {$ref: "#/$defs/by_size"}
  source:
    description: Where the figures come from, and whether they are per die, socket or node.
    type: string
$defs:
  peak:
    title: a precision such as fp64, fp32 or fp16_tensor
    type: string
    pattern: ^(fp64|fp32|tf32|fp16|bf16|fp8|int4|int8|int32|int64)(_[a-z0-9_]+)?$
  peaks:
    description: The peak rate of all cores together, for each precision.
    title: "a mapping such as {fp64: 81.3 GFLOP/s}"
    type: object
    minProperties: 1
    propertyNames: {$ref: "#/$defs/peak"}
    additionalProperties: {$ref: common.schema.yaml#/$defs/quantity}
  memory:
    type: object
    additionalProperties: false
    properties:
      L1: {$ref: "#/$defs/level"}
      L2: {$ref: "#/$defs/level"}
      L3: {$ref: "#/$defs/level"}
      HBM: {$ref: "#/$defs/level"}
      DRAM: {$ref: "#/$defs/level"}
      host:
        description: >-
          The link between a GPU and its host's memory. The bandwidth is for one direction.
        $ref: "#/$defs/level"
  level:
    title: "a mapping such as {size: 12 MiB, bandwidth: 25.6 GB/s}"
    type: object
    minProperties: 1
    additionalProperties: false
    properties:
      size: {$ref: common.schema.yaml#/$defs/quantity}
      bandwidth: {$ref: common.schema.yaml#/$defs/quantity}
      patterns:
        description: The usual bandwidth of each access pattern.
        type: object
        additionalProperties: false
        required: [load, store, copy, triad, update, daxpy]
        properties:
          load: {$ref: common.schema.yaml#/$defs/quantity}
          store: {$ref: common.schema.yaml#/$defs/quantity}
          copy: {$ref: common.schema.yaml#/$defs/quantity}
          triad: {$ref: common.schema.yaml#/$defs/quantity}
          update: {$ref: common.schema.yaml#/$defs/quantity}
          daxpy: {$ref: common.schema.yaml#/$defs/quantity}
  by_size:
    description: >-
      Pairs of a working-set size and a bandwidth. Each bandwidth is the ceiling from its size up to
      the next size.
    type: array
    maxItems: 200
    items:
      title: a pair such as [24 MiB, 60 GB/s]
      type: array
      minItems: 2
      maxItems: 2
      items: {$ref: common.schema.yaml#/$defs/quantity}

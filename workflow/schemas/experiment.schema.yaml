$schema: https://json-schema.org/draft/2020-12/schema
description: config/experiments/NAME.yaml
type: object
additionalProperties: false
properties:
  description:
    description: Shown at the top of the report.
    type: string
  kernel:
    description: A kernel's name, the kernel itself, or a list of these.
    if: {type: array}
    then: {minItems: 1, items: {$ref: "#/$defs/kernel"}}
    else: {$ref: "#/$defs/kernel"}
  import:
    description: Other tools' files, in place of a kernel.
    title: a file, or a list of files
    type: [string, array]
    minItems: 1
    items: {type: string}
  columns:
    description: New names for the headings of an imported CSV, or `ignore`.
    title: "a mapping such as {median: time_us, cores: threads, host: ignore}"
    type: object
    additionalProperties: {type: string, minLength: 1}
  sweep:
    description: The product of these axes. A list of such blocks is their union.
    if: {type: array}
    then: {minItems: 1, items: {$ref: "#/$defs/block"}}
    else: {$ref: "#/$defs/block"}
  derive:
    description: Parameters computed from others.
    $ref: common.schema.yaml#/$defs/named_values
  where: {$ref: "#/$defs/condition"}
  baseline:
    description: Each point is compared with the one that differs from it only so.
    title: "a mapping such as {variant: naive}"
    type: object
    additionalProperties: {$ref: common.schema.yaml#/$defs/value}
  git:
    description: For the revision axis, 'rooflab diff' and 'rooflab bisect'.
    title: "a mapping such as {repository: ../solver}"
    type: object
    additionalProperties: false
    properties:
      repository:
        description: The repository whose revisions are meant. By default, that of the code.
        $ref: common.schema.yaml#/$defs/text
      keep:
        description: Files and folders that every revision takes from the working tree.
        $ref: common.schema.yaml#/$defs/texts
  search:
    description: Look for the fastest point of each problem, instead of measuring every point.
    title: "true, or a mapping such as {budget: 100} or {budget: 5 min}"
    type: [boolean, object]
    additionalProperties: false
    properties:
      budget:
        description: For each problem, a number of points or a time. By default 100 points.
        $ref: common.schema.yaml#/$defs/number
      seed: {$ref: common.schema.yaml#/$defs/number}
      over:
        description: Axes to search besides the tunables, variant, compiler and flags.
        $ref: common.schema.yaml#/$defs/texts
      max_rel_error:
        description: Only a point within this error can win, and precision is searched too.
        $ref: common.schema.yaml#/$defs/number
  measure: {$ref: common.schema.yaml#/$defs/measure}
  check: {enum: [require, report]}
  scaling:
    description: What counts the workers, and whether the work grows with them. Inferred by default.
    title: "a mapping such as {over: threads, mode: strong}"
    type: object
    additionalProperties: false
    properties:
      over: {$ref: common.schema.yaml#/$defs/text}
      mode: {enum: [strong, weak]}
  count:
    description: Count operations, simulate the caches, and diagnose. The default, auto, does so where it is cheap.
    title: "auto, true, false, or {where: CONDITION}"
    type: [boolean, object, string]
    pattern: ^auto$
    if: {type: object}
    then: {$ref: "#/$defs/choice"}
  profile:
    description: Find the time by function, line and marked region.
    $ref: "#/$defs/choice"
  model:
    description: Fit a formula to the sweep, and predict other points.
    title: "true, or a mapping such as {over: [n], predict: [{n: 4096}]}"
    type: [boolean, object]
    additionalProperties: false
    properties:
      over:
        description: The formula's parameters.
        $ref: common.schema.yaml#/$defs/texts
      predict:
        title: "up to 100 points such as [{n: 4096}]"
        type: [object, array]
        minProperties: 1
        additionalProperties: {$ref: common.schema.yaml#/$defs/number}
        maxItems: 100
        items:
          title: "a point such as {n: 4096}"
          type: object
          minProperties: 1
          additionalProperties: {$ref: common.schema.yaml#/$defs/number}
      metrics:
        description: What to model. By default time_s.
        $ref: common.schema.yaml#/$defs/texts
      budget:
        description: The share of the full sweep's cost that may be measured.
        $ref: common.schema.yaml#/$defs/number
      uncertainty:
        description: With a budget, measuring stops once the intervals are within this share.
        $ref: common.schema.yaml#/$defs/number
      verify:
        description: Measure the predicted points too, and keep them from the model.
        type: boolean
  resources:
    description: What each job asks for on a cluster. CPUs, GPUs and memory are those of each node.
    type: [object, "null"]
    additionalProperties: false
    properties:
      nodes: {$ref: common.schema.yaml#/$defs/number}
      cpus: {$ref: common.schema.yaml#/$defs/number}
      gpus: {$ref: common.schema.yaml#/$defs/number}
      memory: {$ref: common.schema.yaml#/$defs/quantity}
      runtime: {$ref: common.schema.yaml#/$defs/quantity}
      partition:
        title: the name of a partition or queue
        type: [string, integer]
        pattern: ^\w[\w.,@+-]*$
      constraint:
        title: the features that a node must have, such as icelake
        type: [string, integer]
        pattern: ^[\w(\[][\w.,:=&|*+()\[\] -]*$
      modules:
        description: Environment modules to load, in this order.
        $ref: common.schema.yaml#/$defs/texts
      shards:
        description: The number of jobs that share the sweep.
        $ref: common.schema.yaml#/$defs/number
  project:
    description: Machines in hardware/ to give each point's bound and estimate for.
    title: "a list of machines such as [a100-sxm-80gb]"
    type: [string, array]
    items: {type: string}
$defs:
  condition:
    title: a condition such as TILE <= n
    type: [string, boolean]
  choice:
    title: "true, false, or {where: CONDITION}"
    type: [boolean, object]
    additionalProperties: false
    required: [where]
    properties:
      where: {$ref: "#/$defs/condition"}
  kernel:
    type: [string, object]
    if: {type: object}
    then: {$ref: kernel.schema.yaml}
  block:
    type: object
    additionalProperties:
      title: "a value, a list, or {from, to, step or times}"
      type: [number, string, boolean, array, object]
      minItems: 1
      items: {$ref: common.schema.yaml#/$defs/value}
      additionalProperties: false
      required: [from, to]
      properties:
        from: {$ref: common.schema.yaml#/$defs/number}
        to: {$ref: common.schema.yaml#/$defs/number}
        step: {$ref: common.schema.yaml#/$defs/number}
        times: {$ref: common.schema.yaml#/$defs/number}

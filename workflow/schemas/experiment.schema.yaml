$schema: https://json-schema.org/draft/2020-12/schema
description: An experiment, in config/experiments/NAME.yaml.
type: object
additionalProperties: false
properties:
  description:
    description: A text that is shown at the top of the report.
    type: string
  kernel:
    description: The name of a kernel, the kernel's definition itself, or a list of these.
    if: {type: array}
    then: {minItems: 1, items: {$ref: "#/$defs/kernel"}}
    else: {$ref: "#/$defs/kernel"}
  import:
    description: Result files of other tools, which are read instead of running a kernel.
    title: a file, or a list of files
    type: [string, array]
    minItems: 1
    items: {type: string}
  columns:
    description: >-
      New names for the columns of an imported CSV file. The name `ignore` leaves a column out.
    title: "a mapping such as {median: time_us, cores: threads, host: ignore}"
    type: object
    additionalProperties: {type: string, minLength: 1}
  sweep:
    description: >-
      The values of each axis. Every combination of them is a point. With a list of such blocks, the
      points of all blocks are measured.
    if: {type: array}
    then: {minItems: 1, items: {$ref: "#/$defs/block"}}
    else: {$ref: "#/$defs/block"}
  derive:
    description: Parameters that are computed from other axes.
    $ref: common.schema.yaml#/$defs/named_values
  where: {$ref: "#/$defs/condition"}
  baseline:
    description: >-
      The axis values that select the baseline. Each point is compared with the point that has these
      values and is otherwise the same.
    title: "a mapping such as {variant: naive}"
    type: object
    additionalProperties: {$ref: common.schema.yaml#/$defs/value}
  git:
    description: Settings for the `revision` axis, `rooflab diff` and `rooflab bisect`.
    title: "a mapping such as {repository: ../solver}"
    type: object
    additionalProperties: false
    properties:
      repository:
        description: >-
          The repository that the revisions belong to. By default, it is the one that holds the
          code.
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
        description: >-
          The number of points, or the time, to spend on each problem. The default is 100 points.
        $ref: common.schema.yaml#/$defs/number
      seed: {$ref: common.schema.yaml#/$defs/number}
      over:
        description: Axes to search besides the tunables, variant, compiler and flags.
        $ref: common.schema.yaml#/$defs/texts
      max_rel_error:
        description: >-
          Only a point whose relative error is within this limit can win. With this key, `precision`
          is searched too.
        $ref: common.schema.yaml#/$defs/number
  measure: {$ref: common.schema.yaml#/$defs/measure}
  check: {enum: [require, report]}
  scaling:
    description: >-
      Which axis counts the workers, and whether the work grows with them. By default, both are
      inferred from the points.
    title: "a mapping such as {over: threads, mode: strong}"
    type: object
    additionalProperties: false
    properties:
      over: {$ref: common.schema.yaml#/$defs/text}
      mode: {enum: [strong, weak]}
  count:
    description: >-
      Count operations, simulate the caches, and diagnose the points. The default, `auto`, does so
      for the points where it is cheap.
    title: "auto, true, false, or {where: CONDITION}"
    type: [boolean, object, string]
    pattern: ^auto$
    if: {type: object}
    then: {$ref: "#/$defs/choice"}
  profile:
    description: Measure how much time each function, line and marked region takes.
    $ref: "#/$defs/choice"
  model:
    description: Fit a formula to the sweep, and predict other points.
    title: "true, or a mapping such as {over: [n], predict: [{n: 4096}]}"
    type: [boolean, object]
    additionalProperties: false
    properties:
      over:
        description: The axes that are the parameters of the formula.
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
        description: The metrics to model. The default is time_s.
        $ref: common.schema.yaml#/$defs/texts
      budget:
        description: The fraction of the full sweep's cost that may be spent on measuring.
        $ref: common.schema.yaml#/$defs/number
      uncertainty:
        description: >-
          With a budget, measuring stops when the prediction intervals are within this fraction of
          the predictions.
        $ref: common.schema.yaml#/$defs/number
      verify:
        description: >-
          With true, the predicted points are measured too, but are not used to fit the model.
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
    description: >-
      Machines in hardware/. For each of them, every point gets a roofline bound and an estimated
      time.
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

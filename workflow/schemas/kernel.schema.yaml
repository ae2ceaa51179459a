$schema: https://json-schema.org/draft/2020-12/schema
description: A kernel, in config/kernels/NAME/kernel.yaml or inside an experiment.
type: object
additionalProperties: false
required: [variants]
properties:
  function: {$ref: common.schema.yaml#/$defs/text}
  parameters:
    description: >-
      The parameters that define the problem, such as its size, each with a default value.
    $ref: common.schema.yaml#/$defs/named_values
  arguments:
    description: >-
      The function's arguments, in the order of the call. A kernel whose variants are all commands
      needs none.
    type: object
    maxProperties: 100
    propertyNames: {$ref: common.schema.yaml#/$defs/identifier}
    additionalProperties: {$ref: "#/$defs/argument"}
  returns: {$ref: "#/$defs/type"}
  flops: {$ref: common.schema.yaml#/$defs/number}
  bytes: {$ref: common.schema.yaml#/$defs/number}
  ops: {$ref: common.schema.yaml#/$defs/number}
  inputs:
    description: A Python file that defines inputs(rng, ...).
    $ref: common.schema.yaml#/$defs/text
  reference:
    title: "a Python file, or {variant: NAME}"
    type: [string, object]
    additionalProperties: false
    required: [variant]
    properties:
      variant: {type: [string, number]}
  accumulate: {$ref: "#/$defs/precision"}
  tolerance: {$ref: "#/$defs/tolerance"}
  variants:
    type: object
    minProperties: 1
    propertyNames: {$ref: common.schema.yaml#/$defs/text}
    additionalProperties: {$ref: "#/$defs/variant"}
$defs:
  type:
    title: >-
      one of real, fp64, fp32, fp16, bf16, complex, complex128, complex64, bool, int8, int16, int32,
      int64, uint8, uint16, uint32, uint64 and size_t
    enum: [real, fp64, fp32, fp16, bf16, complex, complex128, complex64, bool, int8, int16, int32,
           int64, uint8, uint16, uint32, uint64, size_t]
  precision: {enum: [fp64, fp32, fp16, bf16]}
  extents:
    title: an expression, or a list of up to three (quote one that has a comma)
    type: [array, number, string]
    minItems: 1
    maxItems: 3
    items: {$ref: common.schema.yaml#/$defs/number}
  pair:
    title: a list of two numbers
    type: array
    minItems: 2
    maxItems: 2
    items: {$ref: common.schema.yaml#/$defs/number}
  tolerance:
    title: "a mapping such as {rtol: 1e-5, atol: 0}"
    type: object
    minProperties: 1
    additionalProperties: false
    properties:
      rtol: {$ref: common.schema.yaml#/$defs/number}
      atol: {$ref: common.schema.yaml#/$defs/number}
  argument:
    title: "a mapping such as {type: int64} or {shape: [n]}"
    type: object
    additionalProperties: false
    properties:
      type: {$ref: "#/$defs/type"}
      value:
        title: a number or an expression, or [real part, imaginary part]
        type: [number, string, boolean, array]
        minItems: 2
        maxItems: 2
        items: {$ref: common.schema.yaml#/$defs/number}
      order: {enum: [row, column]}
      shape:
        type: [array, number, string]
        minItems: 1
        maxItems: 16
        items: {$ref: common.schema.yaml#/$defs/number}
      intent: {enum: [in, out, inout, scratch]}
      init:
        title: one of uniform, normal, constant, sorted, permutation, spd, diagonally_dominant and file
        type: [object, string]
        if: {type: string}
        then:
          title: "a mapping such as {uniform: [0, 1]}, {normal: [0, 1]}, {constant: 1} or {file: x.npy}, or one of sorted, permutation, spd and diagonally_dominant"
          enum: [uniform, normal, sorted, permutation, spd, diagonally_dominant]
        minProperties: 1
        additionalProperties: false
        properties:
          uniform: {$ref: "#/$defs/pair"}
          normal: {$ref: "#/$defs/pair"}
          constant: {title: a number or an expression, type: [number, string, boolean]}
          sorted: {$ref: "#/$defs/pair"}
          permutation: {title: "its least value, 0 or 1", enum: [0, 1]}
          file: {title: "a .npy, .mtx or .mtx.gz file", type: string, pattern: '\.(npy|mtx|mtx\.gz)$'}
          part: {enum: [values, row_offsets, rows, columns]}
          base: {enum: [0, 1]}
      region:
        type: array
        items: {title: 'a range such as "1:n-1"', type: string, pattern: "^[^:]*:[^:]*$"}
  words:
    title: 'a list of words such as [./solver, --size, "{n}"]'
    type: array
    minItems: 1
    maxItems: 1000
    items:
      title: 'a word, in quotes if it starts with a brace: "{n}"'
      type: [string, number, boolean]
      pattern: ^[^\x00]*$
  variant:
    title: "a mapping such as {source: naive.c}"
    type: object
    additionalProperties: false
    properties:
      command:
        description: A whole program and its arguments, run without a shell.
        $ref: "#/$defs/words"
      build:
        description: The command that builds the program.
        $ref: "#/$defs/words"
      directory:
        description: The folder that the command and its build run in.
        $ref: common.schema.yaml#/$defs/text
      stdin:
        description: A file that the command gets as its standard input.
        $ref: common.schema.yaml#/$defs/text
      pin:
        description: With false, rooflab sets neither the command's CPUs nor its number of threads.
        type: boolean
      exit_status:
        description: An exit status of the command that counts as success, as 0 does.
        type: integer
        minimum: 0
        maximum: 125
      metrics:
        description: Regular expressions that find numbers in what the command prints.
        type: object
        maxProperties: 100
        propertyNames: {$ref: common.schema.yaml#/$defs/identifier}
        additionalProperties:
          title: "a regular expression in single quotes, such as 'took ([0-9.e+-]+) s'"
          type: string
      source: {$ref: common.schema.yaml#/$defs/texts}
      function: {$ref: common.schema.yaml#/$defs/text}
      call:
        description: >-
          Statements that use the declared arguments. They are run instead of a call of `function`.
        $ref: common.schema.yaml#/$defs/text
      forms:
        description: The C or C++ type in which `call` gets an array.
        type: object
        additionalProperties: {$ref: common.schema.yaml#/$defs/text}
      python:
        description: The interpreter of a Python variant, or the folder of its environment.
        $ref: common.schema.yaml#/$defs/text
      arrays:
        description: The kind of array that a Python function takes.
        enum: [numpy, torch, jax]
      tunables: {$ref: common.schema.yaml#/$defs/named_values}
      extra_flags: {$ref: common.schema.yaml#/$defs/texts}
      libraries: {$ref: common.schema.yaml#/$defs/texts}
      project:
        title: "a mapping such as {cmake: FOLDER, target: NAME}"
        description: A library that its own CMake or Make project builds.
        type: object
        additionalProperties: false
        required: [target]
        properties:
          cmake: {$ref: common.schema.yaml#/$defs/text}
          make: {$ref: common.schema.yaml#/$defs/text}
          target: {$ref: common.schema.yaml#/$defs/text}
          options: {$ref: common.schema.yaml#/$defs/texts}
      pkg_config: {$ref: common.schema.yaml#/$defs/texts}
      env: {$ref: common.schema.yaml#/$defs/named_values}
      setup: {$ref: common.schema.yaml#/$defs/text}
      teardown: {$ref: common.schema.yaml#/$defs/text}
      synchronize: {$ref: common.schema.yaml#/$defs/identifier}
      fetch: {$ref: common.schema.yaml#/$defs/identifier}
      flops: {$ref: common.schema.yaml#/$defs/number}
      bytes: {$ref: common.schema.yaml#/$defs/number}
      ops: {$ref: common.schema.yaml#/$defs/number}
      device: {enum: [cpu, gpu]}
      launch:
        title: "a mapping such as {grid: ceil(n / 256), block: 256}"
        type: object
        additionalProperties: false
        required: [grid, block]
        properties:
          grid: {$ref: "#/$defs/extents"}
          block: {$ref: "#/$defs/extents"}
          shared: {$ref: common.schema.yaml#/$defs/number}
          bounds: {$ref: common.schema.yaml#/$defs/text}
      peak: {$ref: hardware.schema.yaml#/$defs/peak}
      accumulate: {$ref: "#/$defs/precision"}
      tolerance: {$ref: "#/$defs/tolerance"}

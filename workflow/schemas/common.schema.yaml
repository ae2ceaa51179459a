$schema: https://json-schema.org/draft/2020-12/schema
description: >-
  These are the definitions that the other schemas share. A `title` is used in error messages, to
  say what was expected.
$defs:
  number:
    title: a number or an expression
    type: [number, string]
  quantity:
    title: a number with its unit
    type: [number, string]
  value:
    title: a number, an expression or a word
    type: [number, string, boolean]
  identifier:
    title: a name of letters, digits and _
    type: string
    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
  text:
    type: string
    minLength: 1
    pattern: ^[^\x00]*$
  texts:
    type: [string, array]
    minItems: 1
    pattern: ^[^\x00]*$
    items: {$ref: "#/$defs/text"}
  named_values:
    type: object
    maxProperties: 100
    propertyNames: {$ref: "#/$defs/identifier"}
    additionalProperties: {$ref: "#/$defs/value"}
  measure:
    type: [object, "null"]
    additionalProperties: false
    properties:
      repetitions:
        description: >-
          The number of independent processes that are started for each point. The default,
          `adaptive`, starts more until `uncertainty` or `budget` is reached.
        $ref: "#/$defs/number"
      uncertainty:
        description: >-
          Adaptive timing stops when the 95% confidence interval is within this fraction of the
          median. The default is 2%.
        $ref: "#/$defs/number"
      threshold:
        description: >-
          The smallest difference that is called faster or slower, such as 0.5%. The default is 2%.
        $ref: "#/$defs/number"
      comparisons:
        description: >-
          The number of comparisons that share one false-alarm rate, or `all` for all comparisons of
          the run. The default is 1.
        $ref: "#/$defs/number"
      budget:
        description: Adaptive timing stops after this much time for each point. The default is 2 s.
        $ref: "#/$defs/quantity"
      timeout:
        description: The longest time that one process may run. The default is 60 s.
        $ref: "#/$defs/quantity"
      memory:
        description: The most memory that one process may use, such as 4 GiB.
        $ref: "#/$defs/quantity"

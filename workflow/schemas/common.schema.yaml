$schema: https://json-schema.org/draft/2020-12/schema
description: Pieces that the other schemas share. A `title` says in errors what was expected.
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
        description: Processes a point, or `adaptive` (the default).
        $ref: "#/$defs/number"
      uncertainty:
        description: Adaptive runs stop when the 95% interval is within this share of the median.
        $ref: "#/$defs/number"
      threshold:
        description: The smallest difference that is called faster or slower, such as 0.5%.
        $ref: "#/$defs/number"
      comparisons:
        description: The number of comparisons that share one allowance of false alarms, or `all`.
        $ref: "#/$defs/number"
      budget:
        description: Adaptive runs stop after this much time a point.
        $ref: "#/$defs/quantity"
      timeout:
        description: The longest that one process may run.
        $ref: "#/$defs/quantity"
      memory:
        description: The most memory that one process may hold.
        $ref: "#/$defs/quantity"

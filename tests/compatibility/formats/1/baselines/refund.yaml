gaitwatch_snapshot: 1
name: refund

# Your rules, kept when the baseline is updated. For example:
#   must_call: [validate]     never_call: [delete_*]     before: [[validate, refund]]
#   at_most: {search: 3}      ignore: ["*.timestamp"]    tolerances: {refund.amount: 5%}
#   tighten: [new_tool, count, argument, time]
rules:
  tolerances:
    refund.amount: 5%

# Written by gaitwatch from here on, and written again when the recordings change.
recordings:
- steps:
  - tool: get_order
    arguments:
      order: 17
  - tool: refund
    arguments:
      amount: 20
      order: 17

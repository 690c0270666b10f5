gaitwatch_snapshot: 1
name: hashed

# Your rules, kept when the baseline is updated. For example:
#   must_call: [validate]     never_call: [delete_*]     before: [[validate, refund]]
#   at_most: {search: 3}      ignore: ["*.timestamp"]    tolerances: {refund.amount: 5%}
#   tighten: [new_tool, count, argument, time]
rules:

# Written by gaitwatch from here on, and written again when the recordings change.
hashes: true
recordings:
- steps:
  - tool: get_order
    arguments:
      order: <hash 4523540f1504>
  - tool: refund
    arguments:
      amount: <hash f5ca38f748a1>
      order: <hash 4523540f1504>

#   nac job code-review > review.md
#   nac job code-review -p change="the last three commits" -p focus="locking"
name: code-review
description: Review a change several times independently, then merge what holds up. Changes nothing.

params:
  change:
    description: What to review, in words or as a range of commits
    default: all that differs from the default branch, committed or not
  focus:
    description: What matters most
    default: correctness, security and missing tests
  reviewers:
    description: How many independent reviews to make
    type: number
    default: 3

objective: |
  Review {{ change }}, with an eye to {{ focus }}.

  Have {{ reviewers }} threads, named review/1 and upwards, each review all of it, starting from different angles.
  Then have a thread named synthesis check their findings against the code, drop what is wrong or repeated, and
  rank the rest. Answer with its review.

constraints:
  - Each finding opens with its severity, **blocker**, **major** or **minor**, and its place as `path:line`.
  - >
    The review's last line is "Verdict: request changes" if there is a blocker or a major finding, and otherwise
    "Verdict: approve".

acceptance:
  - name: independent reviews were merged
    lua: synthesised
  - name: places and verdict are right
    lua: well_formed
  - name: findings are real
    prose: >
      The answer says what was examined. Each finding says what triggers it and how to fix it, and the code at its
      place bears it out.

read_only: true
scripts: [scripts/code-review.lua]
skills: [code-review]

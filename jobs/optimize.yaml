#   nac job optimize -p benchmark="python3 bench/parse.py" -p test=pytest -p frozen=bench -p frozen=tests
name: optimize
description: Improve a benchmark by a given margin, measured before and after, keeping the behaviour.

params:
  benchmark:
    description: The command to measure; it must build what it runs
    type: command
  test:
    description: The command that runs the project's tests
    type: command
  frozen:
    description: The files and folders of the benchmark and the tests, which may not change
    type: list
  score:
    description: The benchmark's running time, or the last number that it prints, to be lowered or raised
    choices: [time, lower, higher]
    default: time
  gain:
    description: By how many percent the score must improve
    type: number
    default: 20
  runs:
    description: How many runs make one measurement
    type: number
    default: 5

objective: |
  Improve the score of `{{ benchmark }}` by at least {{ gain }}%.

  Repeat:
  1. Profile.
  2. Try ideas side by side, a thread each, with `hold`. Test them, but take no timings.
  3. In a later batch, have those threads call `measure`, again with `hold`. Chain them through `threads`, so that
     only one runs at a time.
  4. `land` the best if it pays, and `drop` the rest.

  Answer with the score before and after, what each change gave, and what was tried in vain.

constraints:
  - Behaviour and public interfaces stay the same.
  - The code stays readable. A small gain is not worth a large complication.

acceptance:
  - name: tests pass
    run: "{{ test }}"
  - name: the score improved
    lua: improved
  - name: the gain is real
    prose: >
      The diff does the same work more cheaply, for any input. Nothing in it singles out the benchmark, keeps results
      from one run for the next, or changes how the score is taken.

protect: "{{ frozen }}"
scripts: [scripts/optimize.lua]
skills: [performance]

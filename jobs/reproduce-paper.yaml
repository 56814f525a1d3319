#   nac job reproduce-paper -p paper=paper.pdf -p claims="Table 2"
name: reproduce-paper
description: Reproduce a paper's results with one script, and report which of them hold.

params:
  paper:
    description: The paper's file or folder in the workspace
  claims:
    description: Which results to reproduce
    default: the main quantitative results
  tolerance:
    description: By how many percent a result may differ and still count as reproduced
    type: number
    default: 5
  hours:
    description: How long the finished script may run
    type: number
    default: 2
  out:
    description: The folder for code and the report
    default: reproduction

objective: |
  Reproduce {{ claims }} of the paper in {{ paper }}. Leave in {{ out }}:

  - claims.yaml, a list with each claim's `name` (one word), `value` (the paper's number) and `where` (its place there);
  - run.sh, which computes them all from scratch within {{ hours }} h, run by bash from that folder, and prints a line
    `RESULT NAME NUMBER` for each;
  - run.log, the output of that script;
  - REPORT.md, with the table from the `scorecard` tool, every assumption and departure from the paper, and the likely
    cause of each difference.

  A claim that does not hold is a finding, not a failure.

constraints:
  - Never tune towards the paper's numbers, or drop a claim because it does not hold.
  - Fix the seeds and pin the dependencies.

acceptance:
  - name: the report's table comes from the log
    lua: scorecard
  - name: a fresh run gives the same
    lua: repeatable
  - name: the claims are the paper's
    prose: "{{ out }}/claims.yaml covers {{ claims }} of {{ paper }}, with the numbers that the paper gives."
  - name: the method is the paper's
    prose: >
      {{ out }}/run.sh computes each result by the paper's method, and none is copied, cached or fitted to the paper's
      number. REPORT.md owns up to every departure.

protect: ["/{{ paper }}"]
tree: shared # logs and checkpoints can be watched as they grow
limits: {worker_time: 12h}
scripts: [scripts/reproduce-paper.lua]
skills: [paper-reproduction, experiments]

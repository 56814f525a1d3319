#   nac job experiments -p question="Does label smoothing help the model in train.py?"
#   nac resume "Go on, but leave out the largest model."
name: experiments
description: Answer a question by experiment, in stages, asking before each next one.

params:
  question:
    description: What to find out
  stages:
    description: The stages, a word each; the job stops to ask between them
    type: list
    default: [pilot, full]
  seeds:
    description: How many runs each configuration needs
    type: number
    default: 3
  out:
    description: The folder for code, logs and the report
    default: experiments

objective: |
  Find out by experiment: {{ question }}

  Work in these stages: {{ stages | join(", ") }}. Name each thread STAGE/SOMETHING. Between stages, ask the user
  whether to go on, telling them what was learnt and what the next stage will run and cost.

  Write {{ out }}/REPORT.md: the answer, the method, the table from the `results` tool, what could make the answer
  wrong, and the commands that repeat it all. "No difference" is as good an answer as any.

constraints:
  - Each run that counts logs to {{ out }}/logs/CONFIGURATION/SEED.log, ending in a line `RESULT NUMBER`.
  - Trials at a smaller size log elsewhere.
  - Compare at least two configurations, one of them a baseline, with {{ seeds }} seeds or more each.

acceptance:
  - name: every stage was run
    lua: staged
  - name: the report's table comes from the logs
    lua: results
  - name: the answer follows
    prose: >
      The code really measures what {{ out }}/REPORT.md says, the logs are its output, and the comparison is fair.
      The report answers the question, and claims no more than the spread between seeds allows.

tree: shared # logs and checkpoints can be watched as they grow
limits: {worker_time: 12h}
scripts: [scripts/experiments.lua]
skills: [experiments]

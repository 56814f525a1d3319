#   nac job laundry-list -p items=@todo.txt -p test="cargo test"
name: laundry-list
description: Work through a list of small changes, each checked on its own.

params:
  items:
    description: The changes to make; `-p items=@FILE` reads one from each line
    type: list
  test:
    description: The command that runs the project's tests
    type: command

objective: |
  Make each of these changes:
  {% for item in items %}
  {{ loop.index }}. {{ item }}
  {%- endfor %}

  Give each its own thread, side by side unless one builds on another.
  Answer with a line for each item: what changed, and how it was verified.

constraints:
  - Change only what an item calls for.
  - An item that cannot be done holds up no other. Finish the rest, then say what is in its way.

acceptance:
  - name: tests pass
    run: "{{ test }}"
  - each: items
    name: "{{ item }}"
    prose: >
      The workspace shows that this is done in full, with a test if it changes behaviour and the project has tests:
      {{ item }}
  - name: nothing else changed
    prose: Every change in the diff serves an item of the list, and no test was removed or weakened to make it pass.

skills: [small-changes]

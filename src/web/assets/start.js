// Starts a job: from a template, with a form for its parameters, or from an objective alone.

import { errorNote, form, submit } from "./controls.js";
import { h } from "./dom.js";
import { request, resource } from "./server.js";
import { linkTo, state } from "./store.js";

/** @returns {VNode} */
export function startPage() {
  /** @type {{value?: {directory: string, templates: Template[]}, error?: string}} */
  const { value, error } = resource("templates", true, () => request("/templates"));
  if (!value) return h("main.page", null, errorNote(error));
  const template = value.templates.find(({ name }) => name === state.place.start);
  /** @type {(name: string, title: string, description: Child, origin?: string) => VNode} */
  const choice = (name, title, description, origin) =>
    h(
      "a.choice",
      { key: name, href: linkTo({ start: name }), "aria-current": name === (template?.name ?? "") },
      h("b", null, title, origin !== "bundled" && h("span.hint", null, origin)),
      h("small", null, description),
    );
  return h(
    "main.page.start",
    null,
    h("header", null, h("h1", null, "New job"), h("p.about", null, `It will work in ${value.directory}`)),
    h(
      "nav.choices",
      { "aria-label": "Templates" },
      choice("", "Only an objective", "Say what you want. With no criteria, the answer is not checked."),
      value.templates.map(({ name, description, origin, problem }) =>
        choice(name, name, problem ? h("span.bad", null, "Cannot be loaded") : description, origin),
      ),
    ),
    h("section.card", null, template?.problem ? errorNote(template.problem) : startForm(template)),
  );
}

/** @type {(template: Template | undefined) => VNode} */
function startForm(template) {
  const act = async (/** @type {Record<string, string>} */ fields) => {
    // What is left empty is not sent, so that the template's own default holds.
    const given = (/** @type {string} */ prefix) =>
      Object.fromEntries(
        Object.entries(fields).flatMap(([name, text]) =>
          name.startsWith(prefix) && text.trim() ? [[name.slice(prefix.length), text.trim()]] : [],
        ),
      );
    const { session } = await request("/sessions", {
      template: template?.name,
      objective: fields.objective,
      params: given("param."),
      limits: given("limit."),
      model: fields.model.trim() || undefined,
      worktree: "worktree" in fields,
    });
    location.hash = `session=${session}`;
  };
  const wanted = h("textarea", { name: "objective", rows: 6, required: true });
  return form(`start ${template?.name ?? ""}`, act, (isBusy) => [
    h("h2", null, template?.name ?? "Only an objective"),
    template?.description && h("p.hint", null, template.description),
    template
      ? template.params.map(paramField)
      : field("Objective", "What is wanted, as you would put it to a colleague", wanted),
    h(
      ".settings",
      null,
      field(
        "Model",
        null,
        h("input", { name: "model", placeholder: "The default, or PROVIDER/NAME", spellcheck: "false" }),
      ),
      field("Cost limit", null, h("input", { name: "limit.cost", placeholder: "In dollars", inputmode: "decimal" })),
      field("Time limit", null, h("input", { name: "limit.time", placeholder: "Such as 4h" })),
    ),
    h(
      "footer",
      null,
      h(
        "label.check",
        null,
        h("input", { type: "checkbox", name: "worktree" }),
        "Work on a branch, in a worktree of its own",
      ),
      submit("Start job", isBusy),
    ),
  ]);
}

/** @type {(label: Child, help: string | null, control: VNode) => VNode} */
const field = (label, help, control) =>
  h("label.field", null, h("b", null, label), help && h("small", null, help), control);

/** @type {(param: Param) => VNode} */
function paramField({ name, description, type, default: preset, choices }) {
  const isRequired = preset === null;
  const placeholder = [preset ?? ""].flat().join("\n");
  const props = { name: `param.${name}`, required: isRequired, placeholder, spellcheck: "false" };
  const options = type === "boolean" ? ["true", "false"] : type === "list" ? [] : choices;
  const blankOption = h("option", { value: "" }, isRequired ? "Choose…" : `${placeholder} (default)`);
  const control = options.length
    ? h(
        "select",
        props,
        blankOption,
        options.map((option) => h("option", { value: option }, option)),
      )
    : type === "number"
      ? h("input", { ...props, type: "number", step: "any" })
      : h("textarea", { ...props, rows: type === "list" ? 3 : 1, class: type });
  const kind = {
    list: choices.length ? `one a line, of ${choices.join(", ")}` : "one a line",
    command: "a shell command",
  }[/** @type {string} */ (type)];
  return field(
    [name, isRequired && h("span.hint", null, "required"), kind && h("span.hint", null, kind)],
    description,
    control,
  );
}

// Describes elements, and makes the document match. Text only ever becomes text nodes; `prose` is the one exception.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "circle", "line"]);

/** Colour codes, which are dropped, and characters that would hide or reorder text, which are marked. */
const COLOURS = /\x1b\[[0-9;?]*[a-zA-Z]/g;
const OBEYED = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/**
 * An element. A prop is an attribute, but for `on…` handlers, `key`, `html`, and `drawn`, which gets the element after
 * each drawing.
 * @type {(selector: string, props?: Record<string, any> | null, ...children: Child[]) => VNode}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const all = { ...props };
  if (classes.length) all.class = [...classes, all.class].filter(Boolean).join(" ");
  const flat = /** @type {any[]} */ (children).flat(Infinity).filter((child) => child || child === 0);
  return { tag: tag || "div", props: all, children: flat.map((child) => (child.tag ? child : String(child))) };
}

/**
 * Markdown that the server has rendered and made inert. Nothing else may be passed here.
 * @type {(html: string) => VNode}
 */
export const prose = (html) => h(".prose", { html });

/** @type {WeakMap<object, Map<Function, {inputs: unknown[], value: any}>>} */
const remembered = new WeakMap();

/**
 * `make(subject, ...inputs)`, made anew only when one of those differs. An element that is the same is not redrawn.
 * @type {<S extends {}, I extends unknown[], V>(make: (subject: S, ...inputs: I) => V, subject: S, ...inputs: I) => V}
 */
export function memo(make, subject, ...inputs) {
  const known = remembered.get(subject) ?? new Map();
  remembered.set(subject, known);
  const last = known.get(make);
  if (!last || inputs.some((input, index) => input !== last.inputs[index])) {
    known.set(make, { inputs, value: make(subject, ...inputs) });
  }
  return known.get(make).value;
}

/** @type {WeakMap<Node, VNode | string>} */
const shown = new WeakMap();

/** @type {(node: VNode | string | undefined) => string} */
const kindOf = (node) => (typeof node === "object" ? `${node.tag} ${node.props.key ?? classOf(node)}` : "text");

/** @type {(node: VNode) => string} */
const classOf = (node) => node.props.class?.split(" ", 1)[0] ?? "";

/**
 * Gives `parent` these children, keeping the elements that it can, with their focus, scrolling and typed text.
 * @type {(parent: Element, children: (VNode | string)[]) => void}
 */
export function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const kind = kindOf(shown.get(node));
    spare.get(kind)?.push(node) ?? spare.set(kind, [node]);
  }
  const nodes = children.map((child) => spare.get(kindOf(child))?.pop() ?? create(child, parent));
  for (const left of spare.values()) left.forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, children[index]);
  });
}

/** @type {(child: VNode | string, parent: Element) => ChildNode} */
function create(child, parent) {
  if (typeof child === "string") return document.createTextNode("");
  const isSvg = SVG_TAGS.has(child.tag) || parent instanceof SVGElement;
  return isSvg ? document.createElementNS("http://www.w3.org/2000/svg", child.tag) : document.createElement(child.tag);
}

/** @type {(node: any, now: VNode | string) => void} */
function update(node, now) {
  const before = /** @type {any} */ (shown.get(node));
  if (before === now) return;
  shown.set(node, now);
  if (typeof now === "string") {
    node.data = now.replace(COLOURS, "").replace(OBEYED, "\ufffd");
    return;
  }
  for (const name in { ...before?.props, ...now.props }) {
    const value = now.props[name];
    if (value === before?.props[name] || name === "key" || name === "drawn") continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "html") node.innerHTML = value;
    // The content policy forbids the attribute, but not this.
    else if (name === "style") node.style.cssText = value ?? "";
    else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (!("html" in now.props)) patch(node, now.children);
  now.props.drawn?.(node);
}

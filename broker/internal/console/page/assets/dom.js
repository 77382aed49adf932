// @ts-check
// Building and updating the page. A string only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const leaf of content.flat(2)) {
    if (leaf instanceof Node) element.append(leaf);
    else if (leaf || leaf === 0) element.append(document.createTextNode(String(leaf)));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Content[]} content
 */
export const h = (tag, attributes, ...content) => fill(document.createElement(tag), attributes, content);

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export const svg = (tag, attributes, ...content) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * A Widget draws itself from its model, and keeps state of its own between polls.
 * @template Model
 */
export class Widget extends HTMLElement {
  /** @type {Model | undefined} */
  model;

  /** @param {Model} model */
  showing(model) {
    this.model = model;
    if (this.isConnected) this.draw(model);
    return this;
  }

  connectedCallback() {
    if (this.model) this.draw(this.model);
  }

  /** @param {Model} _model */
  draw(_model) {}
}

/**
 * Makes parent hold content by changing only what differs, so that focus,
 * selection, open details and half-typed text outlive a poll.
 * @param {Element} parent @param {Content[]} content
 */
export function patch(parent, ...content) {
  patchChildren(parent, h('div', {}, ...content));
}

/** @param {Element} old @param {Element} fresh */
function patchChildren(old, fresh) {
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((child, i) => (olds[i] ? patchNode(olds[i], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

/** @param {ChildNode} old @param {ChildNode} fresh */
function patchNode(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (old.data !== fresh.data) old.textContent = fresh.data;
  } else if (!(old instanceof Element && fresh instanceof Element) || old.tagName !== fresh.tagName || old.id !== fresh.id) {
    old.replaceWith(fresh);
  } else if (old instanceof Widget && fresh instanceof Widget) {
    old.showing(fresh.model);
  } else {
    for (const name of old.getAttributeNames()) {
      if (name !== 'open' && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const typed = fresh instanceof HTMLInputElement || fresh instanceof HTMLSelectElement ? fresh.value : undefined;
    patchChildren(old, fresh);
    if (typed !== undefined && old !== document.activeElement) /** @type {HTMLInputElement} */ (old).value = typed;
  }
}

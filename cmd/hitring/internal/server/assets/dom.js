// Updates in place, so that a refresh takes away neither focus nor a selection.

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 */
export function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/**
 * @param {string} selector
 * @param {string} text
 * @param {ParentNode} [within]
 */
export function setText(selector, text, within) {
  const element = find(selector, within);
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives a list one child for each item. An item keeps its child from call to call.
 * @template T
 * @param {string} list The selector of the parent.
 * @param {string} template The selector of the template for a child.
 * @param {T[]} items
 * @param {(item: T) => string} identify
 * @param {(child: HTMLElement, item: T) => void} fill
 */
export function setList(list, template, items, identify, fill) {
  const parent = find(list);
  const blank = find("*", /** @type {HTMLTemplateElement} */ (find(template)).content);
  const focused = /** @type {?HTMLElement} */ (document.activeElement);
  const known = new Map([...parent.children].map((child) => [child.getAttribute("data-id"), child]));
  const children = items.map((item) => {
    const child = /** @type {HTMLElement} */ (known.get(identify(item)) ?? blank.cloneNode(true));
    child.dataset.id = identify(item);
    fill(child, item);
    return child;
  });
  if (children.length !== known.size || children.some((child, i) => child !== parent.children[i])) {
    parent.replaceChildren(...children);
    if (parent.contains(focused)) focused?.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} link
 * @param {boolean} current
 */
export function setCurrent(link, current) {
  link.setAttribute("aria-current", String(current));
}

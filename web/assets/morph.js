// Makes an element look like a newer copy, and changes only what differs. So focus, a selection
// and what was typed all outlast an update.

/**
 * @param {Element} old
 * @param {Element} fresh It is taken apart.
 */
export function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const kinds = new Set(wanted.map(kind));
  for (const node of [...old.childNodes]) {
    if (!kinds.has(kind(node))) node.remove();
  }
  let next = old.firstChild;
  for (const node of wanted) {
    let match = next;
    while (match && kind(match) !== kind(node)) match = match.nextSibling;
    if (match && match === next) next = match.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

/**
 * Only nodes of one kind take each other's place. A row never becomes another point's, so a click
 * that lands during an update still means what the person saw.
 * @param {Node} node
 */
function kind(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("data-key")}` : "text";
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

// Brings an element in line with a fresh copy, and touches only what differs. So the focus, the
// scrolling and what is being typed stay: a browser keeps an edited value apart from its attribute.

export function patch(element, fresh) {
  const focused = document.activeElement;
  patchNode(element, fresh);
  // An element loses the focus when it is moved.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function patchNode(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
  } else if (!fresh.hasAttribute("data-unchanged") && !node.isEqualNode(fresh)) {
    patchAttributes(node, fresh);
    patchChildren(node, fresh);
  }
}

function patchAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    // Only the reader opens and closes details.
    if (name !== "open" && !fresh.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

// Children are matched by their id, and those without one in their order. What a script has added
// and marked as `isOurs` stays.
function patchChildren(element, fresh) {
  const keyOf = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const unmatched = new Map();
  for (const child of element.childNodes) {
    if (!unmatched.has(keyOf(child))) unmatched.set(keyOf(child), []);
    unmatched.get(keyOf(child)).push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => [unmatched.get(keyOf(child))?.shift(), child]);
  for (const child of [...unmatched.values()].flat()) if (!child.isOurs) child.remove();
  // Text gives way, since moving an element would close a phone's keyboard.
  let place = element.firstChild;
  for (const [old, child] of pairs) {
    while (old?.nodeType === Node.ELEMENT_NODE && place?.nodeType === Node.TEXT_NODE) {
      const text = place;
      place = place.nextSibling;
      text.remove();
    }
    if (old) patchNode(old, child);
    if (old && old === place) place = place.nextSibling;
    else element.insertBefore(old ?? child, place);
  }
}

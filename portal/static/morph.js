// Makes a page like a newer copy of itself, and leaves alone what is unchanged, typed, focused, opened or marked data-keep.

/** Attributes that belong to the person at the page, or to a script. */
const THEIRS = ["open", "aria-busy"];

/** @param {Node} node */
const idOf = (node) => (node instanceof Element && node.getAttribute("id")) || "";

/** @param {Node} node */
const kept = (node) => node instanceof Element && node.hasAttribute("data-keep");

/** What does one thing, or stands for one choice, is never taken for another. @param {Node} node */
function kindOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const field = (node.matches("label, fieldset") && node.querySelector("[name]")) || node;
  const choice = field instanceof HTMLOptionElement ? field.value : node.matches("label, input") && field.matches("[type=checkbox]") && field.getAttribute("value");
  return [node.nodeName, field.getAttribute("name"), node.getAttribute("data-api"), choice].join(" ");
}

/** @param {Node} old @param {Node} fresh */
export function morph(old, fresh) {
  if (kept(old) || old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (THEIRS.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }

  /** @type {Map<string, Node[]>} */
  const spare = new Map();
  const keyOf = (/** @type {Node} */ node) => idOf(node) || kindOf(node);
  for (const child of [...old.childNodes].reverse()) {
    if (kept(child) && !idOf(child)) continue; // a script has put it there
    if (!spare.get(keyOf(child))?.push(child)) spare.set(keyOf(child), [child]);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, match: spare.get(keyOf(child))?.pop() }));
  for (const left of [...spare.values()].flat()) old.removeChild(left);
  // Text is moved around elements, since an element that is moved loses its focus and its scroll.
  let at = old.firstChild;
  for (const { child, match } of pairs) {
    while (match instanceof Element && at instanceof Text) at = at.nextSibling;
    if (match === at) at = at?.nextSibling ?? null;
    else old.insertBefore(match ?? child, at);
    if (match) morph(match, child);
  }
}

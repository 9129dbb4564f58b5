// The keyboard. No key approves a call or keeps a change: those take a button.

/** @type {Record<string, string>} */
const PLACES = { i: "/", t: "/tasks", w: "/workspaces", s: "/spending", l: "/log" };

let last = "";

/** @param {number} by */
function step(by) {
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-item]")]);
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[Math.max(0, Math.min(at + by, items.length - 1))]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key } = event;
  const field = /** @type {HTMLInputElement} */ (event.target);
  const [previous, modified] = [last, event.ctrlKey || event.metaKey];
  last = "";
  if (field.matches("textarea, select, input:not([type=checkbox], [type=range])")) {
    if (key === "Enter" && field.matches(".request input")) event.preventDefault();
    else if (key === "Enter" && modified) field.form?.requestSubmit();
    if (key === "Escape") field.blur();
    return;
  }
  if (modified || event.altKey || !document.body.dataset.live) return;
  if (previous === "g" && PLACES[key]) location.assign(PLACES[key]);
  else if (key === "g") last = key;
  else if (key === "n") location.assign("/new");
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key === "/" && location.pathname === "/tasks") document.getElementById("search")?.focus();
  else if (key === "/") location.assign("/tasks#search");
  else if (key === "?") document.querySelector("dialog")?.showModal();
  else if (/^[1-4]$/.test(key)) /** @type {HTMLElement | null} */ (document.querySelector(`.tabs a:nth-child(${key})`))?.click();
  else return;
  event.preventDefault();
});

import "./apps.js";
import "./devices.js";
import "./files.js";
import "./keys.js";
import "./operating.js";
import "./system.js";

/** @type {HTMLFormElement | null} */ (document.querySelector("form[data-at-once]"))?.requestSubmit();

const theme = document.querySelector("select#theme");
if (theme instanceof HTMLSelectElement) {
  theme.value = document.documentElement.dataset.theme ?? "";
  theme.addEventListener("change", () => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme.value)));
}

// Choosing a profile leaves to it what it can decide.
document.addEventListener("change", (event) => {
  const { form, dataset, value } = /** @type {HTMLSelectElement} */ (event.target);
  for (const name of dataset.clears?.split(" ") ?? []) {
    const other = form?.elements.namedItem(name);
    if (other instanceof HTMLSelectElement) other.selectedIndex = value ? other.length - 1 : 0;
  }
});

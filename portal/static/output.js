// Shows the end of a task's output.

/** The most characters on the page. What came before is a link away. */
const MOST = 200_000;

let shown = "";

/** @param {{text: string, fresh: boolean, skipped: boolean}} piece */
export function print({ text, fresh, skipped }) {
  const pane = document.getElementById("output");
  if (!pane) return;
  const follows = fresh || pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  // A carriage return starts its line over, as a progress bar expects.
  const lines = ((fresh ? "" : shown) + text).split("\n");
  const all = lines.map((line) => line.slice(line.lastIndexOf("\r", line.length - 2) + 1)).join("\n");
  const grown = !fresh && all.length <= MOST && all.startsWith(shown);
  if (grown) pane.append(all.slice(shown.length)); // which spares a selection
  shown = grown || all.length <= MOST ? all : all.slice(-MOST / 2);
  if (!grown) pane.textContent = shown;
  if (skipped || all.length > MOST) document.getElementById("earlier")?.removeAttribute("hidden");
  if (follows) pane.scrollTop = pane.scrollHeight;
}

// A diff of 5,000 files and 100 MB of output stay usable. It prints how long each took to show.

import assert from "node:assert/strict";
import { finish, hutch, press, see, signIn } from "./browser.js";

const page = await signIn(hutch("portal"));
/** @param {string} what @param {() => Promise<unknown>} act */
async function timed(what, act) {
  const began = performance.now();
  await act();
  console.log(`${what}\t${Math.round(performance.now() - began)} ms`);
  assert.ok((await page.locator("*").count()) < 20_000 && (await page.content()).length < 2_000_000, `${what} makes too large a page`);
}

const [diff, output] = process.argv.slice(2);
await timed("The first of 5,000 files", () => page.goto(`/tasks/${diff}/changes`).then(() => see(page, "1 to 50 of 5000")));
await timed("The next 50", () => press(page, "Next").then(() => see(page, "51 to 100 of 5000")));
await timed("The end of 100 MB of output", () => page.goto(`/tasks/${output}`).then(() => see(page.locator("#output"), "the end")));
await press(page, "Earlier output");
await timed("The part before", () => press(page, "Earlier").then(() => see(page, "Later")));
await timed("Its start", () => press(page, "First").then(() => see(page.locator("pre"), /^the start/)));
finish();

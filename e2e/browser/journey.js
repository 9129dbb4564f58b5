// An owner's day, at one size, with a phone beside it.

import assert from "node:assert/strict";
import jsQR from "jsqr";
import { finish, hutch, press, see, signIn } from "./browser.js";

const size = process.argv[2];
const link = hutch("portal");
const page = await signIn(link, size);
const inWorkspace = (/** @type {string} */ script) => hutch("run", "-q", "--keep", "-w", "shop", "--", "sh", "-c", script);

// The guide leads to a workspace, which takes files.
await page.getByRole("link", { name: /Make a workspace/ }).click();
await page.getByLabel("Name").fill("shop");
await press(page, "Make it");
await see(page, "This folder is empty");
const longName = `${"é".repeat(70)}.txt`;
await page.getByLabel("Upload files").setInputFiles([
  { name: "list.txt", mimeType: "text/plain", buffer: Buffer.from("carrots\nhay\n") },
  { name: longName, mimeType: "text/plain", buffer: Buffer.alloc(3_000_001, "x") },
]);
await page.getByRole("link", { name: /list.txt/ }).click();
await see(page, "carrots");
assert.equal(inWorkspace(`wc -c < ${longName}; chmod +x ${longName}`), "3000001");
await page.goto("/workspaces/shop");
await page.getByLabel("Upload files").setInputFiles({ name: longName, mimeType: "text/plain", buffer: Buffer.from("echo it runs") });
await see(page, "Uploaded");
assert.equal(inWorkspace(`./${longName}`), "it runs");

// A task is started and watched.
await page.goto("/new");
await page.getByLabel("Command", { exact: true }).fill(`printf '\\033[1m10%%\\r100%%\\033[0m\\n'; curl -s http://example.com >/dev/null
hutch call pay '{"to": "The hay farm", "amount": "4.20"}'; sed -i s/hay/clover/ list.txt; echo paid > receipt.txt`);
await page.getByLabel("Budget").fill("lots");
await page.getByLabel("pay").check();
await press(page, "Start");
await see(page.getByRole("alert"), /^Budget lots/);
await page.getByLabel("Budget").fill("5");
await press(page, "Start");
await see(page.locator("#output"), /^100%\s*$/);
await see(page, "Call pay for $4.20");
const task = page.url();
await page.getByRole("link", { name: /Network/ }).click();
await press(page, "Allow");
await see(page, "allowed since");
assert.deepEqual(JSON.parse(hutch("show", "last", "--json")).allow, ["example.com"]);

// A phone is paired by the QR code, and answers.
await page.goto("/devices");
await page.getByLabel("Approve at most").fill("10");
await press(page, "Show a code");
await page.locator("canvas").waitFor();
const side = 400;
const pixels = await page.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ code, side) => {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(side, side).getContext("2d"));
  pen.imageSmoothingEnabled = false;
  pen.drawImage(code, 0, 0, side, side);
  return pen.getImageData(0, 0, side, side).data.join();
}, side);
const scanned = /** @type {any} */ (jsQR)(Uint8ClampedArray.from(pixels.split(","), Number), side, side).data;
const phone = await signIn(scanned, "phone", { userAgent: "Safari on an iPhone" });
await see(page, "Safari on iPhone");
await page.goto(task);
await see(phone.locator(".facts"), "The hay farm");
await press(phone, "Approve $4.20");
await see(page.locator("#output"), "charge 1");
await page.getByText("Call pay for").waitFor({ state: "detached" });
assert.match(hutch("log", "--kind", "approval.closed"), /root \(Safari on iPhone\)/);

// Its changes are kept, one file first, and then over an edit that conflicts.
await press(page, "Review");
await see(page.locator("ins"), "clover");
await page.getByLabel("Select receipt.txt").check();
await press(page, "Keep selected");
await see(page, "are kept, and the rest wait");
assert.equal(inWorkspace("cat list.txt receipt.txt; sed -i s/hay/straw/ list.txt"), "carrots\nhay\npaid");
await press(page, "Keep the rest");
await see(page.getByRole("alert"), "list.txt: the same lines");
await press(page, "Take the task’s");
await see(page, "Undo takes out these changes alone");
assert.equal(inWorkspace("cat list.txt"), "carrots\nclover");
await press(page, "Undo");
await see(page, "These changes are set aside");
assert.equal(inWorkspace("cat list.txt; test ! -e receipt.txt"), "carrots\nstraw");

// The keys lead to a search, and everything can be paused.
await page.keyboard.press("/");
await page.waitForURL("/tasks#search");
await page.getByRole("searchbox").fill("recei pai");
await page.locator("#found").waitFor();
await page.keyboard.press("Escape");
await page.keyboard.press("j");
await page.keyboard.press("Enter");
await page.waitForURL(task);
await press(phone, "More");
await phone.getByRole("switch").filter({ visible: true }).click();
await press(page, "Resume all");
await page.getByText("Everything is paused").waitFor({ state: "detached" });

// The phone is revoked, and the first link is of no more use to it.
await page.goto("/devices");
await press(page, "Revoke Safari on iPhone");
await see(phone, "This browser is not signed in");
assert.equal(await phone.evaluate(async () => (await fetch("/v1/tasks", { headers: { Authorization: `Bearer ${localStorage.credential}` } })).status), 401);
await phone.goto(link);
await see(phone, "That code is wrong, used or out of date");
finish();

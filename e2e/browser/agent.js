// An agent is set up, started, scrubbed through, replied to and forked, with nothing but the portal.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { finish, hutch, press, see, signIn } from "./browser.js";

const page = await signIn(hutch("portal"));
const fill = async (/** @type {string} */ form, /** @type {Record<string, string>} */ fields) => {
  for (const [name, value] of Object.entries(fields)) await page.locator(`${form} [name="${name}"]`).fill(value);
};

await page.goto("/providers");
await page.getByLabel("API").selectOption("openai");
await page.getByText("A server of your own").click();
await fill("#add", { name: "local", url: process.argv[2], model: "toy" });
await press(page, "Add it");
await fill("#price", { model: "local/toy", in: "10", out: "100" });
await press(page, "Set it");
await see(page.getByRole("table"), "local/toy");

await page.goto("/vault");
await page.getByLabel("File").setInputFiles({ name: ".env", mimeType: "text/plain", buffer: Buffer.from('\ufeffTOKEN="abcdef123456"\r\nEMPTY=\r\n') });
await press(page, "Import it");
await see(page, "Stored 1 of 2");
await page.getByLabel("Hosts of TOKEN").fill("a.example.com, b.example.com");
await press(page, "Bind");
await see(page, "For a.example.com, b.example.com");

// A profile that was saved on the box keeps its folder, and all that the form does not show.
hutch("profile", "set", "helper", "-w", ".", "--pids", "77", "--secret", "TOKEN");
await page.goto("/profiles/helper");
await fill("#edit", { "agent.instructions": "Be brief.", allow: "a.example.com\nGET b.example.com/x,y" });
await page.getByLabel("TOKEN").uncheck();
await press(page, "Save it");
await see(page, "Saved");
const { task } = JSON.parse(hutch("profile", "show", "helper", "--json"));
assert.deepEqual([task.pids, task.secrets, task.allow, task.agent.instructions], [77, undefined, ["a.example.com", "GET b.example.com/x,y"], "Be brief."]);

await page.locator("main").getByRole("link", { name: "New task" }).click();
await page.getByLabel("What should it do?").fill("Count.");

// What is chosen stays chosen when the choices change.
await page.getByLabel("TOKEN").check();
execFileSync("hutch", ["vault", "set", "OTHER", "--host", "a.example.com"], { input: "0123456789" });
hutch("workspace", "create", "aside");
await page.getByRole("option", { name: "aside" }).waitFor({ state: "attached" });
assert.deepEqual(await page.evaluate(() => ["secrets[]", "workspace"].map((name) => new FormData(document.forms.namedItem("start") ?? undefined).getAll(name))), [["TOKEN"], [""]]);
await press(page, "Save as a draft");
await press(page, "Start");
await see(page.locator(".prose strong"), "two");

// What is being typed outlasts the page's being drawn again.
await page.getByLabel("Reply").fill("And th");
hutch("pause", "--all");
await see(page, "Everything is paused");
hutch("resume", "--all");
await page.keyboard.type("ree?");
await page.keyboard.press("Control+Enter");
await see(page.locator(".words"), "And three?");
await see(page.locator(".prose"), "All done.");

await page.getByRole("link", { name: /Changes/ }).click();
await see(page, "2 changes.");
await page.getByRole("slider").fill("2");
await see(page, "turn 2: shell echo 1 > one");
assert.deepEqual(await page.locator(".file h2").allTextContents(), ["one"]);
await page.getByLabel("What a fork should do").fill("Stop there.");
await press(page, "Fork");
await see(page, "It made 1 change");
hutch("shutdown");
await see(page, "The box does not answer");
finish();

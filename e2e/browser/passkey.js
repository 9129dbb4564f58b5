// Above an amount, an approval takes a passkey, and one answer serves one request.

import assert from "node:assert/strict";
import { finish, hutch, press, see, signIn, start } from "./browser.js";

const page = await signIn(hutch("portal").replace("127.0.0.1", "localhost"));
const devtools = await page.context().newCDPSession(page);
await devtools.send("WebAuthn.enable");
const { authenticatorId } = await devtools.send("WebAuthn.addVirtualAuthenticator", {
  options: { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
});
const pay = (/** @type {string} */ amount) => start(`hutch call pay '{"to": "a", "amount": "${amount}"}'`, "--tool", "pay", "--budget", "9");

hutch("device", "passkey-over", "2");
pay("2.00");
await press(page, "Approve $2.00");
const dear = pay("2.01");
await press(page, "Approve $2.01");
await see(page, "this device has none for localhost");

await page.goto("/devices");
await press(page, "Add a passkey");
await see(page, "It has one for localhost");
await page.goto("/");
await devtools.send("WebAuthn.setResponseOverrideBits", { authenticatorId, isBadUV: true });
await press(page, "Approve $2.01");
await see(page, "does not hold");
await devtools.send("WebAuthn.setResponseOverrideBits", { authenticatorId });
const proven = page.waitForRequest((request) => "hutch-passkey" in request.headers());
await press(page, "Approve $2.01");
const headers = (await proven).headers();
hutch("wait", dear);

const next = pay("3.00");
await see(page, "Approve $3.00");
const [{ id }] = JSON.parse(hutch("approvals", "--task", next, "--json"));
const status = async (/** @type {string} */ path, /** @type {object} */ data, /** @type {Record<string, string>} */ more = {}) =>
  (await page.request.post(path, { data, headers: { authorization: headers.authorization, ...more } })).status();
await status(`/v1/device/challenge?request=POST /v1/approvals/${id}/approve`, {});
assert.equal(await status(`/v1/approvals/${id}/approve`, {}, { "hutch-passkey": headers["hutch-passkey"] }), 403);
for (const [path, data] of Object.entries({
  [`approvals/${id}/approve`]: {}, access: { passkey_over: "off" }, budget: { ask_over: "100" }, invitations: {}, "device/passkey/options": {},
  [`tasks/${next}/budget`]: { budget: "50" }, "tools/pay": { url: "https://example.com" },
})) assert.equal(await status(`/v1/${path}`, data), 428, path);

await page.goto("/settings");
await page.getByLabel("need a passkey").fill("");
await press(page, "Save the amount");
await see(page, "Saved");
assert.equal(hutch("device", "passkey-over"), "no device needs a passkey");
finish();

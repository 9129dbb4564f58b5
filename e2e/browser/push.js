// A pushed message is decrypted by another implementation, and shown by the portal's worker.
// Only the browser's own push service is left out, since Chromium knows none but its maker's.

import assert from "node:assert/strict";
import crypto from "node:crypto";
import { createRequire } from "node:module";
import { finish, hutch, press, see, signIn, start } from "./browser.js";

const { decrypt } = createRequire(import.meta.url)("http_ece");
const [endpoint, received] = process.argv.slice(2);
const privateKey = crypto.createECDH("prime256v1");
const keys = { p256dh: privateKey.generateKeys().toString("base64url"), auth: crypto.randomBytes(16).toString("base64url") };

const page = await signIn(hutch("portal"), "phone", { permissions: ["notifications"] });
const devtools = await page.context().newCDPSession(page);
assert.deepEqual((await devtools.send("Page.getInstallabilityErrors")).installabilityErrors.filter((e) => e.errorId !== "in-incognito"), []);
/** @type {Promise<string>} */
const registration = new Promise((found) => devtools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations: [r] }) => r && found(r.registrationId)));
await devtools.send("ServiceWorker.enable");
await page.goto("/devices");
await page.evaluate((subscription) => {
  PushManager.prototype.getSubscription = async () => null;
  PushManager.prototype.subscribe = async (options) => {
    sessionStorage.setItem("box", String(options?.applicationServerKey));
    return /** @type {any} */ ({ toJSON: () => subscription });
  };
}, { endpoint, keys });
await press(page, "Turn on");
await see(page, "On, by allowed.test");
const worker = page.context().serviceWorkers()[0] ?? (await page.context().waitForEvent("serviceworker"));
const boxKey = await page.evaluate(() => sessionStorage.getItem("box"));

/** Takes the next message as a push service and a browser would, and waits for its notification. @param {string} shows */
async function next(shows) {
  const { header, body } = await (await fetch(received)).json();
  const [, signed, signature, key] = header.Authorization[0].match(/^vapid t=(.*)\.(.*), k=(.*)$/);
  const point = Buffer.from(key, "base64url");
  const jwk = { kty: "EC", crv: "P-256", x: point.subarray(1, 33).toString("base64url"), y: point.subarray(33).toString("base64url") };
  assert.equal(key, boxKey);
  assert.ok(crypto.verify("sha256", Buffer.from(signed), { key: crypto.createPublicKey({ key: jwk, format: "jwk" }), dsaEncoding: "ieee-p1363" }, Buffer.from(signature, "base64url")));
  assert.equal(JSON.parse(Buffer.from(signed.split(".")[1], "base64url").toString()).aud, new URL(endpoint).origin);
  const data = decrypt(Buffer.from(body, "base64"), { version: "aes128gcm", privateKey, authSecret: keys.auth }).toString();
  assert.doesNotMatch(data, /private matter/);
  await worker.evaluate(`{
    const show = ServiceWorkerRegistration.prototype.showNotification.bind(registration);
    self.shown = new Promise((done, failed) => (registration.showNotification = (title, options) => show(title, options).then(() => done(options), failed)));
    0
  }`);
  await devtools.send("ServiceWorker.deliverPushMessage", { origin: new URL(page.url()).origin, registrationId: await registration, data });
  /** @type {NotificationOptions} */
  const shown = await worker.evaluate("shown");
  assert.equal(shown.body?.includes(shows), true);
  assert.equal(shown.data, `/approvals/${shown.tag}`);
  return shown.data;
}

start("hutch ask 'A private matter?'");
const path = await next("waits for you");
assert.equal((await fetch(new URL(path, page.url()))).status, 401);
await page.goto(path);
await see(page, "A private matter?");
hutch("approve", path.slice("/approvals/".length));
await see(page, "Approved");
await next("It was approved by root");
finish();

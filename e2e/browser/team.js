// People sign in by oidc-provider, a certified implementation of OpenID Connect, and get the roles that the team's rules give.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { finish, hutch, open, press, see, signIn } from "./browser.js";

/** @type {Record<string, {email: string, email_verified: boolean, groups?: string[]}>} */
const accounts = {
  alice: { email: "Alice@example.com", email_verified: true, groups: ["staff", "admins"] },
  bob: { email: "bob@example.com", email_verified: true },
  unverified: { email: "carol@example.com", email_verified: false },
  outsider: { email: "someone@not-example.com", email_verified: true },
};
const { callback } = JSON.parse(hutch("team", "--json"));
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.3", () => listening(null)));
const issuer = `http://127.0.0.3:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
server.on("request", new Provider(issuer, {
  clients: [{ client_id: "hutch", client_secret: "the client's secret", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...accounts[id] }) }),
}).callback());

const root = await signIn(hutch("portal"));
await press(root, "Team");
await root.getByText("Set an OpenID Connect provider").click();
for (const [label, value] of Object.entries({ Issuer: issuer + "/wrong", "Client id": "hutch", "Client secret": "the client's secret", "Further scopes": "groups" })) await root.getByLabel(label).fill(value);
await press(root, "Save the provider");
await see(root, "cannot be used");
await root.getByLabel("Issuer").fill(issuer);
await press(root, "Save the provider");
await see(root, "OpenID Connect, as the client hutch");
await root.getByLabel("An e-mail address").fill("@example.com");
await root.getByLabel("They may").selectOption("approver");
await press(root, "Add them");
await see(root, "As approver");
hutch("team", "add", "group:admins", "--role", "owner");
await root.getByLabel("Nobody approves").check();
await press(root, "Save that");
await see(root, "Saved");

/** @param {import("playwright-core").Page} page @param {string} account */
async function atProvider(page, account) {
  await page.locator("[name=login]").fill(account);
  await page.locator("[name=password]").fill("any");
  await press(page, "Sign-in");
}

/** @param {string} account */
async function arrive(account) {
  const page = await open(new URL(callback).origin);
  await press(page, "Sign in with 127.0.0.3");
  await atProvider(page, account);
  await press(page, "Continue");
  return page;
}

await see(await arrive("outsider"), "someone@not-example.com is not on this box");
await see(await arrive("unverified"), "no verified e-mail address");
const [alice, bob] = [await arrive("alice"), await arrive("bob")];
await see(alice, "Signed in for alice@example.com, as owner");
await see(bob, "Signed in for bob@example.com, as approver");

// An answer is good only in the browser that asked for it.
const asker = await open(new URL(callback).origin);
const asked = asker.waitForRequest(/\/auth\?/);
await press(asker, "Sign in with 127.0.0.3");
const victim = await open((await asked).url(), callback);
await atProvider(victim, "alice");
await press(victim, "Continue");
await see(victim, "was not begun in this browser");

await alice.goto("/new?kind=command");
await alice.getByLabel("Command", { exact: true }).fill(`hutch call pay '{"to": "farm", "amount": "0.50"}'`);
await alice.getByLabel("pay").check();
await press(alice, "Start");
await press(alice, "Approve $0.50");
await see(alice, "someone else must let it spend");
await press(bob, "Approve $0.50");
await see(alice, "done");

// A session alone does not get a backup, and a fresh sign-in does.
const backUp = async () => {
  await alice.goto("/backup");
  for (const label of ["A passphrase", "The same again"]) await alice.getByLabel(label).fill("hay and clover");
  await press(alice, "Download a backup");
};
await backUp();
await see(alice, "first show again who you are");
const asAlice = { authorization: `Bearer ${await alice.evaluate(() => localStorage.credential)}` };
const { code } = await (await alice.request.post("/v1/invitations", { headers: asAlice, data: { role: "owner" } })).json();
const stranger = (await open(new URL(callback).origin)).request;
const phone = { authorization: `Bearer ${(await (await stranger.post("/v1/pair", { data: { code } })).json()).credential}` };
assert.equal((await stranger.post("/v1/backups", { headers: phone, data: { passphrase: "hay and clover" } })).status(), 403);
assert.equal((await stranger.post("/v1/team/members", { headers: phone, data: { id: "thief@example.org", role: "owner" } })).status(), 403);
await press(alice, "Sign in again");
await atProvider(alice, "alice");
await press(alice, "Sign in");
await see(alice, "Signed in for alice");
const download = alice.waitForEvent("download");
await backUp();
await (await download).path();

// A change to the rules holds at once, for what a member has paired too.
hutch("team", "rm", "group:admins");
await alice.goto("/");
await see(alice, "Signed in for alice@example.com, as approver");
assert.equal((await stranger.post("/v1/resume", { headers: phone })).status(), 403);
hutch("team", "rm", "@example.com");
await see(bob, "Sign in with");
assert.equal((await stranger.get("/v1/status", { headers: phone })).status(), 401);
finish();

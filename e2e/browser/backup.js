// Makes a backup, or restores one.

import { finish, hutch, press, see, signIn } from "./browser.js";

const [act, file] = process.argv.slice(2);
const page = await signIn(hutch("portal"));
await press(page, "Settings");
await press(page, "Backup and restore");
if (act === "make") {
  await see(page, "This box is in use");
  await page.getByLabel("A passphrase").fill("hay and clover");
  await press(page, "Download a backup");
  await see(page, "not the same");
  await page.getByLabel("The same again").fill("hay and clover");
  const download = page.waitForEvent("download");
  await press(page, "Download a backup");
  await (await download).saveAs(file);
  await see(page, "The last was made");
} else {
  await page.getByLabel("The backup", { exact: true }).setInputFiles(file);
  await page.getByLabel("Its passphrase").fill("hay and oats");
  await press(page, "Restore");
  await see(page, "does not open the backup");
  await page.getByLabel("Its passphrase").fill("hay and clover");
  await press(page, "Restore");
  await see(page, "echo hay > list");
  await page.getByText("echo hay > list").first().click();
  await page.getByRole("button", { name: /^Keep/ }).first().click();
  await see(page, "kept");
}
finish();

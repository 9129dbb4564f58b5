// Hutch OS's updates, and its recovery key.

import { call } from "./api.js";
import { actions, report } from "./forms.js";

actions.recovery = async (form, send) => {
  const { key } = await send();
  if (key) report(form, "result", key).classList.add("mono");
};

actions.update = async (form, send) => {
  const bundle = form.querySelector("input")?.files?.[0];
  const offer = await (bundle ? call("POST /v1/system/bundle", bundle) : send());
  if (!offer.new) report(form, "result", `release ${offer.release} is the newest there, and is installed already`);
};

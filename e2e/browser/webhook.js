// Prints the message of a webhook's request, if the specification's own library for JavaScript finds it signed with the key.

import { Webhook } from "standardwebhooks";

const { header, body } = JSON.parse(process.argv[3]);
const headers = Object.fromEntries(Object.entries(header).map(([name, [value]]) => [name, value]));
console.log(JSON.stringify(new Webhook(process.argv[2]).verify(Buffer.from(body, "base64"), headers)));

// Shows the box's pushed messages. A notification can only open its approval's page.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("install", () => worker.skipWaiting());

worker.addEventListener("push", (event) => {
  /** @type {{id: string, task: string, state: string, title: string, by?: string, link: string}} */
  const { id, task, state, title, by, link } = event.data?.json();
  const waits = state === "pending";
  // One that is settled takes the first one's place. Browsers end a subscription whose messages show nothing.
  event.waitUntil(worker.registration.showNotification(title, {
    body: waits ? `Task ${task} waits for you.` : `It was ${state}${by ? ` by ${by}` : ""}.`,
    tag: id, silent: !waits, icon: "/static/any/icon-192.png", data: new URL(link).pathname,
  }));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(worker.clients.openWindow(event.notification.data));
});

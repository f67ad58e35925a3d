// The service worker: if the network fails, it answers from the copies that page/page.js made.
addEventListener("fetch", (/** @type {any} */ event) => {
  const { url, cache } = event.request;
  // Models have storage of their own, and ask not to be cached.
  if (!url.startsWith(new URL(".", location.href).href) || cache === "no-store") return;
  event.respondWith(
    fetch(event.request).catch(
      async () => (await caches.match(url, { ignoreSearch: true })) ?? Response.error(),
    ),
  );
});

// Keeps one build of the page for use offline. It leaves every other request to the browser.

import { hasRelaxedSimd } from '../../../pkg/src/engine/variant.ts';

/** The build fills this in: its files, and a hash of them. */
declare const BUILD: { files: string[]; hash: string };

// TypeScript cannot load the types of a service worker beside those of the DOM.
interface WorkerEvent {
  request: Request;
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Promise<Response>): void;
}
declare const self: {
  registration: ServiceWorkerRegistration;
  clients: { claim(): Promise<void> };
  addEventListener(type: 'install' | 'activate' | 'fetch', listener: (event: WorkerEvent) => void): void;
};

const { scope } = self.registration;
/** Copies of the page under other paths share the origin's caches. */
const PREFIX = `lowtorch ${scope} `;
const CACHE = PREFIX + BUILD.hash;
const INDEX = `${scope}index.html`;
const ASSETS = BUILD.files.map((file) => new URL(file, scope).href).filter((url) => url !== INDEX);

async function install(): Promise<void> {
  const unused = hasRelaxedSimd() ? /\/plain-[^/]*\.wasm$/ : /\/relaxed-[^/]*\.wasm$/;
  const cache = await caches.open(CACHE);
  // The names of the assets hold their hashes, so only the index can be stale in the browser's own cache.
  await cache.addAll([new Request(INDEX, { cache: 'no-cache' }), ...ASSETS.filter((url) => !unused.test(url))]);
}

/** The browser calls for this once no tab needs the last build. */
async function activate(): Promise<void> {
  const stale = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(stale.map((name) => caches.delete(name)));
  await self.clients.claim();
}

const cached = (url: string) => caches.match(url, { cacheName: CACHE, ignoreVary: true });

/** A server that takes longer than this is as good as none. */
const PATIENCE_MILLISECONDS = 3000;

/** From the network if that works, so that a new build shows at once. */
async function index(request: Request): Promise<Response> {
  const fetching = fetch(request);
  const timeUp = new Promise<undefined>((resolve) => setTimeout(resolve, PATIENCE_MILLISECONDS));
  const fresh = await Promise.race([fetching.catch(() => undefined), timeUp]);
  const copy = fresh && fresh.status < 500 ? undefined : await cached(INDEX);
  // A navigation refuses an answer that was redirected, as index.html is on some hosts. The copy keeps its headers.
  return copy ? new Response(copy.body, copy) : fetching;
}

self.addEventListener('install', (event) => event.waitUntil(install()));
self.addEventListener('activate', (event) => event.waitUntil(activate()));
self.addEventListener('fetch', (event) => {
  const { request } = event;
  if (request.method !== 'GET' || request.headers.has('range')) return;
  const { origin, pathname } = new URL(request.url);
  if (request.mode === 'navigate' && [scope, INDEX].includes(origin + pathname)) event.respondWith(index(request));
  else if (ASSETS.includes(request.url)) event.respondWith(cached(request.url).then((hit) => hit ?? fetch(request)));
});

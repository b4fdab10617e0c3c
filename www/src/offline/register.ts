/** The page works without this, so a browser that refuses it (on plain HTTP, or by a setting) is no failure. */
export function keepForOffline(): void {
  addEventListener('load', () => navigator.serviceWorker?.register('./service-worker.js').catch(() => {}));
}
